"""Keeps keys out of Redis and logs, even when a provider or a tool repeats one."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(
    r"key|token|secret|passw|pwd|credential|auth(?!or\b|or_)|cookie|signature"
    r"|(^|[_-])(pat|pass|sig|dsn)$",
    re.IGNORECASE,
)
_known: tuple[str, ...] = ()


def learn(variables: Iterable[str] = ()) -> None:
    """Hide the values of `variables`, and of all that are named like a key."""
    names = {*variables, *(n for n in os.environ if n.endswith(("_API_KEY", "_AUTH_TOKEN")))}
    values = {os.environ.get(name, "").strip() for name in names}
    _remember(filter(_is_secret, values))


def learn_settings(settings: Iterable[tuple[str, str]]) -> None:
    """Hide what is secret in these names and values, such as a program's variables or headers.

    Paths, addresses and plain words are left alone: hiding those would damage real text.
    """
    for name, value in settings:
        value = re.sub(r"(?i)^(bearer|basic|token)\s+", "", value.strip())
        found = []
        if SECRET_NAME.search(name) and not os.path.exists(os.path.expanduser(value)):
            found.append(value)
        if re.fullmatch(r"(?=.*[0-9])(?=.*[A-Za-z0-9_]{20})[\w.+=-]+", value, re.ASCII):
            found.append(value)
        if login := re.search(r"://([^/\s:@]*:([^/\s]+))@", value):
            found += [login[1], login[2], unquote(login[2])]
        # As in a URL's query, a connection string, a cookie or --token=….
        for key, part in parse_qsl(re.sub(r"[?;]\s*", "&", value).replace("+", "%2B")):
            if SECRET_NAME.search(key) or name.lower() == "cookie":
                found.append(part)
        for secret in filter(_is_no_word, found):
            once = json.dumps(secret, ensure_ascii=False)[1:-1]
            _remember([secret, once, json.dumps(once, ensure_ascii=False)[1:-1]])


def _remember(values: Iterable[str]) -> None:
    global _known
    _known = tuple(sorted({*_known, *values}, key=len, reverse=True))


def _is_no_word(value: str) -> bool:
    plain = re.fullmatch(r"[A-Za-z_ -]{,15}|[0-9.]+|https?://[^@?]*", value)
    return len(value) >= 8 and not plain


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
