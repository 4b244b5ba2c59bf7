"""The page that `view` writes. Python computes all results; the scripts in `assets` look them up and draw them."""
