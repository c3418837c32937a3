"""What the app knows and can do, with no widgets. Each widget is given the parts that it draws."""
