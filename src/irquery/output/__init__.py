"""Format the results of queries as text, JSON, CSV, DOT, IR or HTML."""
