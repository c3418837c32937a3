"""Datasets and images as arrays. No torch, but for a late import to find download mirrors."""
