"""Reads, waits on and steers a job that exists."""
