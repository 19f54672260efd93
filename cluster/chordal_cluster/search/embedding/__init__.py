"""Turns texts into vectors, and pays for that."""
