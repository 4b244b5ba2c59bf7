"""One reading of a log: `excerpts`, then `prefixes`, then `records`, and then `errors` chooses among these."""
