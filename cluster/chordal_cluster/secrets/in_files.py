"""Keeps secrets out of what is written to a file, and in a file that already had them."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from chordal_cluster.secrets import detection, known_secrets
from chordal_cluster.secrets.spellings import HIDDEN, Secret, as_json, found_in, replaced


def hide_in_file(content: bytes, before: Callable[[], bytes]) -> bytes:
    """A text file that work has written, to be stored. `before` reads what it held until then.

    It gains no secret. Nor does it lose one to a model that has written back what it was shown.
    """
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return content
    if "\0" in text or not ((found := found_in(text, known_secrets.current())) or HIDDEN in text):
        return content
    old = before().decode(errors="surrogateescape")
    had = found_in(old, known_secrets.current())
    new = (each for each in known_secrets.not_given(found) if each not in had)
    gained = [each for each in new if not known_secrets.is_in_files(each)]
    return str(replaced(_restored(text, old, had), gained)).encode(errors="surrogateescape")


def hide_credentials(data: Any, context: dict[str, Any]) -> Any:
    """JSON data without all that may be a credential in `context`, for writing to a file."""
    values = {*detection.in_context(context), *detection.likely_in_context(context)}
    in_text = found_in(as_json(data), (Secret(each) for each in values if len(each) >= 6))

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: hidden(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(hidden, item))
        is_whole = type(item) is str or (type(item) is int and len(str(item)) >= 3)
        return HIDDEN if is_whole and str(item) in values else replaced(item, in_text)

    return hidden(data)


def _restored(text: str, old: str, secrets: list[Secret]) -> str:
    """A mark gets what followed the same word in `old`, or else the next secret that is left."""
    if not secrets or HIDDEN not in text:
        return text
    pattern = re.compile("|".join([*(each.pattern.pattern for each in secrets), re.escape(HIDDEN)]))
    by_word = defaultdict[str, deque[str]](deque)
    for each in pattern.finditer(old):
        by_word[_word_before(each)].append(each[0])
    values = {}
    for each in pattern.finditer(text):
        if same := by_word[_word_before(each)]:
            values[each.start()] = same.popleft()
    left = (value for same in by_word.values() for value in same)

    def put_back(found: re.Match[str]) -> str:
        return (values.get(found.start()) or next(left, HIDDEN)) if found[0] == HIDDEN else found[0]

    return pattern.sub(put_back, text)


def _word_before(found: re.Match[str]) -> str:
    words = re.findall(r"\w+", found.string[max(found.start() - 200, 0) : found.start()])
    return words[-1] if words else ""
