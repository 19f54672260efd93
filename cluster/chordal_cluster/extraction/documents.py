"""Reads JSON, YAML and text files as people save them, and finds the line of a mistake."""

import codecs
import json
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.validation import MistakesError, Place

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# YAML 1.2: `no` is a word, and neither 007 nor 12:30 nor a date is a number.
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,30})")
DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity|-?[0-9][-+.0-9eE]*')


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    data: Any

    def where(self, place: Place) -> str:
        """The file and line of `place`, or of the nearest thing that holds it."""
        builder = _Builder(self.name, wanted=place)
        try:
            builder.build(self.text)
        except InputError:
            return self.name  # The little of JSON that is not YAML.
        return f"{self.name}:{builder.line}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives the file and line of each mistake found within."""
        try:
            yield
        except MistakesError as error:
            bare = isinstance(self.data, list)  # A plan may leave out "subtasks".
            lines = [f"{self.where(m.place[bare:])}: {m.text}" for m in error.mistakes]
            raise InputError("\n".join(lines)) from None


def read_text(path: Path, limit: int) -> str:
    """The text of a file, or of stdin for `-`."""
    name = _name(path)
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(limit + 1)
        else:
            with path.open("rb") as file:
                content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    if len(content) > limit:
        raise size_limits.too_large(name, limit)
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name}: this is not a text file.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _name(path: Path) -> str:
    return "stdin" if str(path) == "-" else str(path)


def _encoding(content: bytes) -> str:
    for mark, encoding in MARKS.items():
        if content.startswith(mark):
            return encoding
    if len(content) >= 2 and (content[0] == 0) != (content[1] == 0):
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return "utf-8"


def read(path: Path, limit: int, comments: bool = False) -> Document:
    """A JSON or YAML file. With `comments`, JSON may have those, and trailing commas."""
    text, name = read_text(path, limit), _name(path)
    if comments and path.suffix.lower() in (".json", ".jsonc"):
        text = _strict_json(text)
    try:
        return Document(name, text, _json(name, text))
    except json.JSONDecodeError as error:
        if path.suffix.lower() in (".json", ".jsonc"):
            raise InputError(f"{name}:{error.lineno}: not valid JSON: {error.msg}.") from None
    return Document(name, text, parse_yaml(name, text, limit))


def parse_yaml(name: str, text: str, limit: int = size_limits.TEAM_BYTES) -> Any:
    return _Builder(name, limit=limit).build(text)


def _strict_json(text: str) -> str:
    """Every line stays where it was. Tabs go, since lines are found by reading it as YAML."""
    for extra in (r"//.*|/\*[\s\S]*?(?:\*/|\Z)|\t", r",(?=\s*[]}])"):
        pattern = rf'("(?:[^"\\\n]|\\.)*+"?)|{extra}'
        text = re.sub(pattern, lambda found: found[1] or re.sub(".", " ", found[0]), text)
    return text


def read_any(path: Path, limit: int) -> Any:
    """JSON or YAML if the file's name says so. With no extension, JSON if it parses. Else text."""
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return read(path, limit).data
    text = read_text(path, limit)
    try:
        return text if path.suffix else _json(_name(path), text)
    except json.JSONDecodeError:
        return text


def _json(name: str, text: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            _Builder(name).build(text)  # Raises, with the line.
            raise InputError(f"{name}: a key is repeated.")
        return made

    def number(written: str) -> float:
        """Python writes NaN and Infinity, and reads 1e999 as the latter."""
        if math.isfinite(value := float(written)):
            return value
        start = next(t.start() for t in JSON_TOKEN.finditer(text) if t[0].startswith(written))
        line = text.count("\n", 0, start) + 1
        raise InputError(f"{name}:{line}: JSON cannot hold {written:.20}. Write null, or quote it.")

    size_limits.check_json(text, name)
    try:
        return json.loads(
            text, object_pairs_hook=mapping, parse_float=number, parse_constant=number
        )
    except RecursionError:
        raise InputError(
            f"{name}: nested deeper than the limit of {size_limits.NESTING}."
        ) from None
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


class _Builder:
    """Builds data from YAML's events. PyYAML's own loader lets a repeated key win in silence."""

    def __init__(self, name: str, wanted: Place = (), limit: float = math.inf) -> None:
        self.name = name
        self.line = 1
        self._wanted = wanted
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._limit = limit
        self._values = self._characters = 0

    def build(self, text: str) -> Any:
        try:
            self._events: Iterator[Any] = yaml.parse(text, Loader)
            data = []
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    data.append(self._value(next(self._events), ()))
                    if len(data) > 1 and data[-1] is not None:
                        raise self._error(event, "a second document starts here.")
            return data[0] if data else None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            hint = ""
            if "\t" in "".join(text.split("\n")[line : line + 1]):
                hint = " Indent with spaces, not tabs."
            elif "mapping values" in str(error.problem):
                hint = " Check the indentation, and quote text that holds a colon."
            elif error.context and error.context_mark:
                hint = f" This was {error.context} from line {error.context_mark.line + 1}."
            problem = f"not valid YAML: {error.problem}.{hint}"
            raise InputError(f"{self.name}:{line + 1}: {problem}") from None
        except yaml.YAMLError as error:
            raise InputError(f"{self.name}: not valid YAML: {str(error).splitlines()[0]}") from None

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.name}:{event.start_mark.line + 1}: {problem}")

    def _passes(self, event: Any, place: Place) -> None:
        if place == self._wanted[: len(place)]:
            self.line = event.start_mark.line + 1

    def _value(self, event: Any, place: Place) -> Any:
        if len(place) > size_limits.NESTING:
            raise self._error(
                event, f"nested deeper than the limit of {size_limits.NESTING} levels."
            )
        before = self._values, self._characters
        self._values += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} refers to no anchor above it.")
            value, values, characters = self._anchors[event.anchor]
            self._values += values
            self._characters += characters
        elif event.tag not in (None, "!") and not re.search(":(str|map|seq)$", event.tag):
            raise self._error(event, "tags that start with ! are not supported. Quote the text.")
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _scalar(event.value)
            self._characters += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place)
        else:
            value = self._mapping(place)
        if self._values > size_limits.VALUES:
            raise self._error(event, f"holds more than the limit of {size_limits.VALUES:,} values.")
        if self._characters > self._limit:
            what = "with its aliases written out, it"
            raise self._error(event, str(size_limits.too_large(what, int(self._limit))))
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            size = self._values - before[0], self._characters - before[1]
            self._anchors[event.anchor] = value, *size
        return value

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._passes(event, (*place, len(items)))
            items.append(self._value(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key should be text. Quote values that start with {.")
            key = event.value
            self._characters += len(key)
            if key in own:
                raise self._error(event, f'the key "{key}" is repeated. Keep one.')
            self._passes(event, (*place, key))
            value = self._value(next(self._events), (*place, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for each in value if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    raise self._error(event, "<< takes a mapping, or a list of them.")
                merged = each | merged
        return merged | own


def _scalar(text: str) -> Any:
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 100 and DECIMAL.fullmatch(text) else text
