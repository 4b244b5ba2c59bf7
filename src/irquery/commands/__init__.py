"""The command line. Each command reads its options, asks the library and calls a writer."""
