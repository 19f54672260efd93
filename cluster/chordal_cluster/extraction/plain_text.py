"""Turns bytes into text, however they were saved. Nothing else guesses at an encoding."""

import json
from collections.abc import Sequence

# With fewer to choose from, short Western texts are read rightly.
USUAL = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


def encoding_of(content: bytes, among: Sequence[str] | None = USUAL) -> str:
    import chardet

    whole = max(len(content), 1)
    found = chardet.detect(content, max_bytes=whole, include_encodings=among, prefer_superset=True)
    return found["encoding"] or "utf-8"


def decode(content: bytes, among: Sequence[str] | None = USUAL) -> str | None:
    """Null for what is not text."""
    text = content.decode(encoding_of(content, among), "replace").lstrip("\ufeff")
    return None if "\0" in text else text


def decode_unicode(content: bytes) -> str:
    """For JSON and YAML, whose standards allow only UTF-8, -16 and -32. Raises `UnicodeError`.

    Every command reads the team file, and `decode` would add 0.15 s and 28 MB to each.
    """
    return content.decode(json.detect_encoding(content)).lstrip("\ufeff")
