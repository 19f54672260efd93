"""All that the CLI prints passes here, so that no text acts on the terminal."""

import functools
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from chordal_schemas.errors import InputError
from chordal_schemas.text import inert

ACTIVE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: str) -> None:
    """The result, on stdout."""
    print(inert(text), flush=True)


def note(text: str, end: str = "\n") -> None:
    """Progress and advice, on stderr."""
    print(inert(text), end=end, file=sys.stderr, flush=True)


@functools.cache
def warn(text: str) -> None:
    """Once, however many steps of a command come upon it."""
    note(text)


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def show_log(name: str) -> None:
    (log := logging.getLogger(name)).setLevel(logging.INFO)
    log.handlers, log.propagate = [Warnings()], False


def fail(text: str, as_json: bool, code: str | None = None) -> None:
    note(text)
    if as_json:
        show_json({"error": text} | ({"code": code} if code else {}))


def show_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    indent = 2 if sys.stdout.isatty() else None
    unicode = sys.stdout.encoding.lower() == "utf-8"
    text = json.dumps(to_jsonable_python(value), indent=indent, ensure_ascii=not unicode)
    print(ACTIVE.sub(_escape, text), flush=True)


def show_json_list(lines: Iterable[str]) -> None:
    """Each line is one element, so that a list of any length takes no memory."""
    before, unicode = "[", sys.stdout.encoding.lower() == "utf-8"
    for line in lines:
        text = line.strip() if unicode else json.dumps(json.loads(line))
        print(before, ACTIVE.sub(_escape, text), sep="", end="")
        before = ",\n"
    print("[]" if before == "[" else "]", flush=True)


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def write(path: Path, text: str, what: str = "") -> None:
    try:
        path.write_bytes(text.encode())
    except OSError as error:
        name = f"{what} to {path}" if what else path
        raise InputError(f"Cannot write {name}: {error.strerror}.") from None


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
