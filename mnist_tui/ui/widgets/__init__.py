"""The widgets that panes and views are built from."""
