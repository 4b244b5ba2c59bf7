"""Print a module as canonical IR text, the format of saved graphs."""
