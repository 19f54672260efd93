"""Reads and writes the user's own files, for the CLI and the Python clients."""
