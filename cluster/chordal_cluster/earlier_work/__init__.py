"""What a job inherits from the jobs before it, and what it is told of them."""
