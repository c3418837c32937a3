"""Train image classifiers in the terminal, and understand their mistakes."""

__version__ = "0.1.0"
