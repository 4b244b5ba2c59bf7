"""Count lines of text, as grep does."""
