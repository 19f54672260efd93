"""A job's files: taken from a folder, kept in Redis, copied out for each subtask."""
