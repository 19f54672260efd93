"""A subtask's files."""
