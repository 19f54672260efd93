"""Finds secrets in a text, however a program has escaped, encoded or cut it."""

import base64
import functools
import html
import json
import re
from collections.abc import Iterable
from typing import Any

from chordal_cluster.secrets.detection import SHORTEST

HIDDEN = "[hidden]"
LETTER_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
ELLIPSIS = re.compile(r"(\.\.\.|…|\n\[… [^\n]{1,100} …\]\n)")


class Secret:
    def __init__(self, value: str) -> None:
        self.value = value
        self._in_base64 = _in_base64(value.encode(errors="surrogateescape"))
        self._signs = [max(re.split("[^A-Za-z0-9]", value), key=len), *self._in_base64]
        """Every spelling has one of these, and they are quick to look for."""

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        escaped = "".join(map(_spellings, self.value))
        return re.compile("|".join([escaped, *map(re.escape, self._in_base64)]))

    def is_in(self, text: str) -> bool:
        return any(sign in text for sign in self._signs) and bool(self.pattern.search(text))

    def hidden_in(self, text: str) -> str:
        return self.pattern.sub(HIDDEN, text)

    def ends_hidden_in(self, text: str) -> str:
        """Errors cut the middle out of a long value, which leaves a start and an end."""
        value = self.value
        if value[:SHORTEST] not in text and value[-SHORTEST:] not in text:
            return text
        parts = ELLIPSIS.split(text)
        for at in range(1, len(parts), 2):
            parts[at - 1] = _without_start(parts[at - 1], value, HIDDEN)
            parts[at + 1] = _without_start(parts[at + 1][::-1], value[::-1], HIDDEN[::-1])[::-1]
        return "".join(parts)

    def start_in(self, text: str) -> int:
        """Where an end of `text` begins that may grow into the secret. Its length if none does."""
        value = self.value
        cuts = [len(text) - n for n in range(1, len(value)) if text.endswith(value[:n])]
        # Its spellings agree only up to the first character that is no letter or digit.
        lead = re.split("[^A-Za-z0-9]", value)[0]
        if lead != value:
            last_word = len(text) - len(re.split(r"\s", text[-4096:])[-1])
            start = re.compile(lead + f"[%+\\\\{re.escape(value[len(lead)])}]")
            found = start.search(text, max(last_word, len(text) - 8 * len(value)))
            cuts += [found.start()] if found else []
        return min(cuts, default=len(text))


def found_in(text: str, secrets: Iterable[Secret]) -> list[Secret]:
    """Longest first, since one may be a part of another."""
    return sorted((each for each in secrets if each.is_in(text)), key=lambda s: -len(s.value))


def replaced(item: Any, found: list[Secret]) -> Any:
    """For any JSON data."""
    if isinstance(item, dict):
        return {replaced(key, found): replaced(each, found) for key, each in item.items()}
    if isinstance(item, list):
        return [replaced(each, found) for each in item]
    if type(item) is int:
        return HIDDEN if any(each.value == str(item) for each in found) else item
    for secret in found if isinstance(item, str) else ():
        item = secret.hidden_in(item)
    return item


def as_json(value: object) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda model: model.model_dump(mode="json")
    )


def _without_start(text: str, value: str, instead: str) -> str:
    at = text.find(value[:SHORTEST], max(len(text) - len(value), 0))
    return text[:at] + instead if at >= 0 and value.startswith(text[at:]) else text


def _in_base64(content: bytes) -> list[str]:
    """The characters that it alone decides, for each of the three places where it can start."""
    if len(content) < SHORTEST:
        return []
    encoded = [base64.b64encode(bytes(lead) + content).decode() for lead in range(3)]
    return [text[(0, 2, 3)[n] : (n + len(content)) * 4 // 3] for n, text in enumerate(encoded)]


def _spellings(character: str) -> str:
    """A pattern for it as it is, or escaped for JSON, Python, HTML or a URL, once or twice over."""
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
        f"(?i:{escaped}|{as_bytes}|&#0*{ord(character)};|&#x0*{ord(character):x};)",
        re.escape(html.escape(character)),
    ]
    if character in LETTER_ESCAPES:
        forms.append(f"{slash}{{1,4}}{LETTER_ESCAPES[character]}")
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"
