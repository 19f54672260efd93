"""The cluster that Chordal runs on this machine when no Redis is set."""
