"""Keeps keys out of Redis and logs, even when a provider or a tool repeats one."""

import os
import re
from collections.abc import Iterable
from urllib.parse import urlsplit, urlunsplit

HIDDEN = "[hidden]"
_known: tuple[str, ...] = ()


def learn(variables: Iterable[str] = ()) -> None:
    """Hide the values of `variables`, and of all that are named like a key."""
    global _known
    names = {*variables, *(n for n in os.environ if n.endswith(("_API_KEY", "_AUTH_TOKEN")))}
    values = {os.environ.get(name, "").strip() for name in names}
    _known = tuple(sorted({*_known, *filter(_is_secret, values)}, key=len, reverse=True))


def _is_secret(value: str) -> bool:
    # Servers that need no key are often given a word, and hiding that would damage real text.
    if not re.fullmatch(r"[\w.:/+=~-]+", value, re.ASCII) or value.isdigit():
        return False
    return len(value) >= 16 or (len(value) >= 8 and any(c.isdigit() for c in value))


def hide(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, HIDDEN)
    return text


def without_password(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "the URL given"
    if parts.scheme == "unix":
        return f"unix://{parts.path}"
    if "@" in url and "@" not in parts.netloc:
        return f"{parts.scheme}://{url.rpartition('@')[2]}"
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))
