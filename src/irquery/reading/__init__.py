"""From paths to the model: find files, cut them into records, and parse parts on demand."""
