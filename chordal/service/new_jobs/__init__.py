"""Starts a job: from a goal, or from earlier work."""
