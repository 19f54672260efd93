"""Plans a job, builds one chord per round, and merges the results."""
