"""Subclasses of the model that parse each field when it is first read."""
