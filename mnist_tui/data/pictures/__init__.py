"""Decoding pictures, and preparing them for a model."""
