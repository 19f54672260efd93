"""Runs one subtask: an agent, a function, a command or a sub-team."""
