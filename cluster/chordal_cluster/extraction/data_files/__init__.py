"""Reads JSON, YAML and text files as people save them, and finds the line of a mistake."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal_cluster.extraction import plain_text
from chordal_cluster.extraction.data_files import typing_mistakes
from chordal_cluster.extraction.data_files.json_parser import parse_json, without_comments
from chordal_cluster.extraction.data_files.yaml_parser import YamlParser
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.validation import MistakesError, Place


@dataclass(frozen=True)
class DataFile:
    name: str
    text: str
    data: Any

    def where(self, place: Place) -> str:
        """The file and line of `place`, or of the nearest thing that holds it."""
        builder = YamlParser(self.name, wanted=place)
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
            if line := re.match(r":(\d+):", lines[0].removeprefix(self.name)):
                lines += typing_mistakes.in_yaml(self.name, self.text, int(line[1]))
            raise InputError("\n".join(lines)) from None


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file, or of stdin for `-`."""
    name = _name(path)
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(limit + 1)
        else:
            with path.open("rb") as file:
                content = file.read(min(limit, os.fstat(file.fileno()).st_size or limit) + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    if len(content) > limit:
        raise size_limits.too_large(name, limit)
    return content


def read_text(path: Path, limit: int) -> str:
    return as_text(_name(path), read_bytes(path, limit), limit)


def as_text(name: str, content: bytes, limit: int) -> str:
    if len(content) > limit:
        raise size_limits.too_large(name, limit)
    try:
        is_data = name.lower().endswith((".json", ".jsonc", ".yaml", ".yml"))
        text = (plain_text.decode_unicode if is_data else plain_text.decode)(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if text is None or "\0" in text:
        raise InputError(f"{name}: this is not a text file.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _name(path: Path) -> str:
    return "stdin" if str(path) == "-" else str(path)


def read(path: Path, limit: int, comments: bool = False) -> DataFile:
    """A JSON or YAML file. With `comments`, JSON may have those, and trailing commas."""
    text, name = read_text(path, limit), _name(path)
    if comments and path.suffix.lower() in (".json", ".jsonc"):
        text = without_comments(text)
    return DataFile(name, text, parse(name, text, limit))


def parse(name: str, text: str, limit: int = size_limits.INPUT_BYTES) -> Any:
    """JSON or, unless its name says JSON, YAML."""
    try:
        return parse_json(name, text)
    except json.JSONDecodeError as error:
        if name.lower().endswith((".json", ".jsonc")):
            problem = f"{error.msg}.{typing_mistakes.in_json(text, error.pos)}"
            raise InputError(f"{name}:{error.lineno}: not valid JSON: {problem}") from None
    return parse_yaml(name, text, limit)


def parse_yaml(name: str, text: str, limit: int = size_limits.TEAM_BYTES) -> Any:
    return YamlParser(name, limit=limit).build(text)


def read_any(path: Path, limit: int) -> Any:
    """JSON or YAML if the file's name says so. With no extension, JSON if it parses. Else text."""
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return read(path, limit).data
    text = read_text(path, limit)
    try:
        return text if path.suffix else parse_json(_name(path), text)
    except json.JSONDecodeError:
        return text
