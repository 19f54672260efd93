"""Runs one SQL query over a workspace's files. It is a process of its own, so it imports little."""
