"""Reads files as people save them. `reader.read` is for documents, `data_files` for settings."""
