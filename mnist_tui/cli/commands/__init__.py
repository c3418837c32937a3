"""One module for each command, with a `run(arguments, out)` that returns the exit status."""
