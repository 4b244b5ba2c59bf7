"""Explain a failed run."""
