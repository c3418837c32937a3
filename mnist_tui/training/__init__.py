"""Models, and the loop that trains them. This package knows no screen."""
