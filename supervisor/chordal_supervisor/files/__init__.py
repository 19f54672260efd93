"""A job's files, as its supervisor has them."""
