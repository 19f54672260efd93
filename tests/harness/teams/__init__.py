"""Teams that several test modules run."""
