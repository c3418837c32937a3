"""MNIST and Fashion-MNIST: where to find them, and how to tell them from other data."""
