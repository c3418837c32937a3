"""Runs: their history, their folders, and what is done with stored ones. No torch."""
