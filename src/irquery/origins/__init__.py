"""Find the true source line of a node, also where the dump prints a wrong one or none."""
