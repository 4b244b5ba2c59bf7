"""Present the answers of queries: as text, JSON, CSV, DOT, IR or a page."""
