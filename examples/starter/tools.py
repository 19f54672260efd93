"""Any typed function can be a tool. The model is shown its name, docstring and parameters."""


def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())
