"""What a model is shown, and how that is fitted to its window."""
