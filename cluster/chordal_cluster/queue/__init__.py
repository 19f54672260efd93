"""Celery: the app, chords, and how messages are published and consumed."""
