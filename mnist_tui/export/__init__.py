"""Taking a run's results out."""
