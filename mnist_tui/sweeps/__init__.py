"""Training every combination of some settings over several seeds, and ranking them."""
