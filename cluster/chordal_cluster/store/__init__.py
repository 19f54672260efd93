"""The state of every job, in Redis. Each change is one script in `lua/`."""
