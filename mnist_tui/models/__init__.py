"""The networks: built-in, the user's own, and pretrained."""
