"""Read the tensors of a data dump, and join them to nodes."""
