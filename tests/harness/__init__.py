"""Real Redis, real Chordal processes, and a scripted model server, for tests and benchmarks."""
