"""Loads a team: its file, its code and its imports."""
