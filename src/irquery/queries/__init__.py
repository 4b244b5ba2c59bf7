"""Queries on dumps. Each returns plain values, which the `output` package formats."""
