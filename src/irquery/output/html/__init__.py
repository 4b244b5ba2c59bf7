"""The page that `view` writes. Python works out every answer; the scripts in `assets` look them up and draw them."""
