"""The connection to Redis, which runs the scripts in `lua/`."""
