"""Hides keys in the text that comes in from team code, programs and providers."""

import contextvars
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(
    r"key|token|secret|passw|pwd|credential|auth(?!or\b|or_)|cookie|signature"
    r"|(^|[_-])(pat|pass|sig|dsn)$",
    re.IGNORECASE,
)
CREDENTIAL = re.compile(r"(?i)passphrase|passcode|session|(^|[_-])(pin|otp|cvv|cvc)$")
"""More names of secrets, which only a job's context is searched for."""
LETTER_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}

given: contextvars.ContextVar[Callable[[], object]] = contextvars.ContextVar("given", default=list)
"""All that the current work was given. Text that only repeats this is left as it is."""

_known: dict[str, tuple[str, re.Pattern[str]]] = {}
"""Longest first, each with a part that all its spellings have, and a pattern for them."""
_keys: set[str] = set()
"""Those of them that are keys for certain, and not just named like one in some config."""


def learn(variables: Iterable[str] = ()) -> None:
    """Hide the values of `variables`, and of all that are named like a key."""
    names = {*variables, *(n for n in os.environ if n.endswith(("_API_KEY", "_AUTH_TOKEN")))}
    values = {os.environ.get(name, "").strip() for name in names}
    _keys.update(filter(_is_secret, values))
    _remember(_keys)


def learn_settings(settings: Iterable[tuple[str, str]]) -> None:
    """Hide what is secret in these names and values, such as a program's variables or headers.

    Paths, addresses and plain words are left alone: hiding those would damage real text.
    """
    for name, value in settings:
        _remember(filter(_is_no_word, _secret_parts(name, value)))


def hide_credentials(data: Any, context: dict[str, Any]) -> Any:
    """JSON data without the credentials that `context` holds, for writing to a file."""
    found = {part for name, value in _named_texts(context) for part in _secret_parts(name, value)}
    longest_first = sorted(found - {""}, key=len, reverse=True)
    patterns = [re.compile("".join(map(_spellings, s))) for s in longest_first if len(s) >= 6]

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: hidden(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(hidden, item))
        if type(item) not in (str, int):
            return item
        if str(item) in found and (isinstance(item, str) or len(str(item)) >= 3):
            return HIDDEN
        for pattern in patterns if isinstance(item, str) else ():
            item = pattern.sub(HIDDEN, item)
        return item

    return hidden(data)


def _named_texts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """All that is under a secret's name counts as having that name."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _named_texts(each, name if SECRET_NAME.search(name) else key)
    elif isinstance(value, list):
        for each in value:
            yield from _named_texts(each, name)
    elif type(value) in (str, int) and value != "":
        is_credential = CREDENTIAL.search(name) or re.match(r"(?i)(bearer|basic) \S+$", str(value))
        yield "secret" if is_credential else name, str(value)


def _secret_parts(name: str, value: str) -> list[str]:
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
    return found


def _remember(values: Iterable[str]) -> None:
    global _known
    new = {
        value: (
            max(re.split("[^A-Za-z0-9]", value), key=len),
            re.compile("".join(map(_spellings, value))),
        )
        for value in values
        if value not in _known
    }
    _known = dict(sorted((_known | new).items(), key=lambda item: -len(item[0])))


def _spellings(character: str) -> str:
    """A pattern for it as it is, or escaped for JSON, Python or a URL, once or twice over."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    content = character.encode(errors="surrogateescape")
    encoded = "".join(f"%(?:25)?{byte:02x}" for byte in content)
    slash = r"(?:\\|%5[Cc])"
    escaped = "".join(f"{slash}{{1,4}}u{unit}" for unit in units)
    as_bytes = "".join(f"{slash}{{1,4}}x{byte:02x}" for byte in content)
    forms = [
        f"{slash}{{0,7}}(?:{re.escape(character)}|(?i:{encoded}))",
        f"(?i:{escaped}|{as_bytes})",
    ]
    if character in LETTER_ESCAPES:
        forms.append(f"{slash}{{1,4}}{LETTER_ESCAPES[character]}")
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"


def _is_no_word(value: str) -> bool:
    plain = re.fullmatch(r"[A-Za-z_ -]{,15}|[0-9.]+|https?://[^@?]*", value)
    return len(value) >= 8 and not plain


def _is_secret(value: str) -> bool:
    # Servers that need no key are often given a word, and hiding that would damage real text.
    word = re.fullmatch(r"[A-Za-z_. -]*|[0-9]*", value)
    return len(value) >= (16 if word else 8)


def _found_in(text: str) -> list[str]:
    return [key for key, (part, pattern) in _known.items() if part in text and pattern.search(text)]


def _replaced(text: str, found: Iterable[str]) -> str:
    for secret in found:
        text = _known[secret][1].sub(HIDDEN, text)
    return text


def hide_all(text: str) -> str:
    """For logs and traces, which hold no secret even if a user submitted it."""
    return _replaced(text, _found_in(text))


def without_start_of_secret(text: str) -> str:
    """Text that is still being written, less any end that may grow into a secret."""
    last_word = len(text) - len(re.split(r"\s", text[-4096:])[-1])
    cuts = [len(text)]
    for secret in _known:
        cuts += [len(text) - n for n in range(1, len(secret)) if text.endswith(secret[:n])]
        # Its spellings agree only up to the first character that is no letter or digit.
        lead = re.split("[^A-Za-z0-9]", secret)[0]
        if lead != secret:
            start = re.compile(lead + f"[%+\\\\{re.escape(secret[len(lead)])}]")
            found = start.search(text, max(last_word, len(text) - 8 * len(secret)))
            cuts += [found.start()] if found else []
    return text[: min(cuts)]


def hide(text: str) -> str:
    return str(hide_in(text))


def hide_in(value: Any, instructions: str = "") -> Any:
    """JSON data with the secrets hidden in its text.

    A model's `instructions` may name a project or an account that a config calls a key. Its reply
    may repeat that, but never a key for certain.
    """
    if not _known or not (found := _found_in(value if isinstance(value, str) else _json(value))):
        return value
    spared = {*_found_in(_json(given.get()())), *set(_found_in(instructions)) - _keys}
    found = [each for each in found if each not in spared]

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {hidden(key): hidden(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(hidden, item))
        if type(item) is int and str(item) in found:
            return HIDDEN
        return _replaced(item, found) if isinstance(item, str) else item

    return hidden(value) if found else value


def _json(value: object) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda model: model.model_dump(mode="json")
    )


def without_password(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "the URL given"
    if parts.scheme == "unix":
        return f"unix://{parts.path}"
    if "@" in url and "@" not in parts.netloc:
        # The password is on one side of it, but in a query it could be either.
        after = url.rpartition("@")[2].partition("?")[0]
        return "the URL given" if "=" in parts.query else f"{parts.scheme}://{after}"
    place, path = parts.netloc.rpartition("@")[2], parts.path
    return urlunsplit((parts.scheme, place, path, "", "")).partition("&")[0]
