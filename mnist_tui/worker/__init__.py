"""The process that trains and answers questions for the app, and the way to it."""
