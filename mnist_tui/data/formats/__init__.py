"""One reader for each layout that datasets come in. reading.py lists them."""
