"""Bytes to text and data: one way for each kind of file."""
