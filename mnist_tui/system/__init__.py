"""What the operating system provides: folders, whole files and signals."""
