"""Workbooks. Each format's cells go through `cells.py`, so that all read alike."""
