"""Tells people and other systems that a job waits or has ended."""
