"""A subtask's files, and those of them that a model is shown."""
