"""Turns bytes into text, however they were saved. Nothing else guesses at an encoding."""

import json


def encoding_of(content: bytes) -> str:
    import chardet
    from chardet import EncodingEra as Era

    # The code pages of DOS and of mainframes would win short files, and turn € into a letter.
    eras, whole = Era.MODERN_WEB | Era.LEGACY_ISO | Era.LEGACY_MAC, max(len(content), 1)
    found = chardet.detect(content, encoding_era=eras, max_bytes=whole, prefer_superset=True)
    return found["encoding"] or "utf-8"


def decode(content: bytes, encoding: str | None = None) -> str | None:
    """Null for what is not text."""
    text = content.decode(encoding or encoding_of(content), "replace").lstrip("\ufeff")
    return None if "\0" in text else text


def decode_unicode(content: bytes) -> str:
    """For JSON and YAML, whose standards allow only UTF-8, -16 and -32. Raises `UnicodeError`.

    Every command reads the team file, and `decode` would add 0.15 s and 28 MB to each.
    """
    return content.decode(json.detect_encoding(content)).lstrip("\ufeff")
