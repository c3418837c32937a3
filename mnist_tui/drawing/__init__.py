"""Pure functions from numbers to lines of Rich text, for the app and the command line."""
