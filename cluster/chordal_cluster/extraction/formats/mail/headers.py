"""What both formats of mail share."""

from collections.abc import Mapping

NAMES = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject", "When")
LARGEST_LOGO = 20_000
"""Bytes. A larger picture in a message may be a pasted screenshot, so it counts as attached."""


def written(headers: Mapping[str, str]) -> str:
    """The lines that a mail program shows above a message."""
    values = {name: " ".join(headers.get(name, "").split()) for name in NAMES}
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value)
