"""The one definition of a run's settings, and what they can name. No torch, and no numpy."""
