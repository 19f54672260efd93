"""A job's work as git commits: what it starts from, the sandbox's repository, and the series."""
