"""Runs Bash and `check` under bubblewrap, where only the workspace is writable."""
