"""Parses YAML strictly and within limits, and finds the line of any value."""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from chordal_cluster.extraction.data_files import typing_mistakes
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.validation import Place

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# YAML 1.2: `no` is a word, and neither 007 nor 12:30 nor a date is a number.
WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,30})")
DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


class YamlParser:
    """Builds data from YAML's events. PyYAML's own loader lets a repeated key win in silence."""

    def __init__(self, name: str, wanted: Place = (), limit: float = math.inf) -> None:
        self.name = name
        self.line = 1
        self._last_line = -1
        """That of the last key or item."""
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
            slips = typing_mistakes.in_yaml(self.name, text, line + 1)
            raise InputError("\n".join([*slips, f"{self.name}:{line + 1}: {problem}"])) from None
        except yaml.YAMLError as error:
            raise InputError(f"{self.name}: not valid YAML: {str(error).splitlines()[0]}") from None

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.name}:{_line(event)}: {problem}")

    def _check_spaces(self, event: Any) -> None:
        if not event.value.isascii() and typing_mistakes.SPACED_KEY.match(event.value):
            raise self._error(event, f"this line has {typing_mistakes.SPACE}.")

    def _passes(self, event: Any, place: Place) -> None:
        if place == self._wanted[: len(place)]:
            self.line = _line(event)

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
            # Or else `key: value` on a line of its own would pass for text.
            if not event.style and _line(event) != self._last_line:
                self._check_spaces(event)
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
            self._last_line = _line(event)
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
            self._last_line = _line(event)
            if not event.style:
                self._check_spaces(event)
            value = self._value(next(self._events), (*place, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for each in value if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    raise self._error(event, "<< takes a mapping, or a list of them.")
                merged = each | merged
        return merged | own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(text: str) -> Any:
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 100 and DECIMAL.fullmatch(text) else text
