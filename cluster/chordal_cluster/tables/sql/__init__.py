"""Runs one SQL query over files and results. It is a process of its own, so it imports little."""
