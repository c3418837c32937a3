"""One reader for each layout that datasets come in. catalogue.py lists them."""
