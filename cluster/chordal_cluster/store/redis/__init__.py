"""The connection to Redis, which runs the store's scripts."""
