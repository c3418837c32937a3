"""Finding the digits in a photo or a scan, and cleaning them up."""
