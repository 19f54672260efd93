"""Turns a subtask with `each` into one subtask for each item."""
