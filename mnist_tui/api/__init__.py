"""What Python programs call, and what the commands call too. Torch loads only if needed."""
