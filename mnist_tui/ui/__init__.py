"""The Textual app. It never imports torch: the worker process does."""
