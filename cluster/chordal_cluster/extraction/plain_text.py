"""Turns bytes into text, however they were saved. Nothing else guesses at an encoding."""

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
