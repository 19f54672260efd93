"""Files of each format, made for a test."""
