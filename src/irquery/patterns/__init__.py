"""The `--match` language: its grammar, syntax tree, parser and matcher."""
