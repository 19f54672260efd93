"""Calls a team's own functions, so that one that crashes or blocks fails alone."""
