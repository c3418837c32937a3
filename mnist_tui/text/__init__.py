"""How numbers and users' text are written, the same on every screen."""
