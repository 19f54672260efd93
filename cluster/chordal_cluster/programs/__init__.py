"""Installs, runs and ends other programs."""
