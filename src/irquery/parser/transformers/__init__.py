"""Build model values from the rules of the grammars: one module for each `.lark` file."""
