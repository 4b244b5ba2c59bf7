"""Find the files of a dump, name their stages, and choose among them."""
