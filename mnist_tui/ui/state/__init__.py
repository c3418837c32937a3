"""What the app knows and can do, with no widgets. Widgets only draw it."""
