"""Compare two graphs."""
