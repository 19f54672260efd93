"""Everything that crosses a process boundary. No I/O."""
