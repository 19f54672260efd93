"""One function for each thing that a user can do. Each takes data, never a path."""
