"""What every step of work passes through, whoever takes it."""
