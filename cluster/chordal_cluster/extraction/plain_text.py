"""Tells text from other bytes, and decodes it however it was saved."""

import contextlib
import re

from chordal_cluster.extraction.documents import MARKS

SNIFFED = 8192
CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def wide_encoding(data: bytes) -> str | None:
    for mark, encoding in MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = (data[start:SNIFFED:2] for start in (0, 1))
    for encoding, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) > len(high) * 0.7 and low.count(0) <= len(low) * 0.02:
            return encoding
    return None


def is_binary(start: bytes) -> bool:
    text = start[:SNIFFED].decode(wide_encoding(start) or "latin-1", "replace")
    return "\0" in text or len(CONTROL.findall(text)) > 1 + len(text) / 20


def decode(data: bytes) -> str:
    if wide := wide_encoding(data):
        return data.decode(wide, "replace")
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode()
    text = data.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if text.count("\ufffd") < beyond_ascii / 4:
        return text
    # Western text has its accents one or two at a time, which is too little for a detector.
    runs = re.findall(rb"[\x80-\xff]+", data[: 2**20])
    if sum(len(run) for run in runs if len(run) > 2) > sum(map(len, runs)) / 4:
        import charset_normalizer

        if guess := charset_normalizer.from_bytes(data).best():
            return str(guess)
    return data.decode("cp1252", "replace")
