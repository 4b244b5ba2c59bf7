"""Run one query over many files, and collect its results, warnings and errors."""
