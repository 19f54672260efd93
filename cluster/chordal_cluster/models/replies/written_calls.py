"""Reads a reply that starts with tool calls, written as text. It never guesses.

Chat templates differ in their markers, but put one of three things between them: an object with a
name and arguments, a name and then an object, or a name and then a tag for each argument.
"""

import contextlib
import re
from collections.abc import Collection
from typing import Any

from chordal_cluster.models.replies import loose_json
from chordal_cluster.models.replies.declared_types import TaggedText
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError

Written = tuple[str, Any]
BAR = "|\uff5c"
"""DeepSeek's special tokens have a full-width bar."""
FILLER = re.compile(
    rf"""(?: \s++ | [,;] | ```(?:json)?
    | (?![<\[][^<>\]]{{0,40}}?(?:respon|result|output|\bname|_name))
      (?: <[{BAR}][^<>="]{{1,40}}>
        | </?(?=[^<>="]{{0,40}}?(?:tool|function))[^<>="]{{1,40}}>
        | \[/?[A-Z_]{{0,9}}(?:TOOL|ARGS)[A-Z_]{{0,12}}] )
    | (?<=>)(?:assistant|commentary|function|json)\b(?![.{{]) | (?<=\s)json(?=<) | functools(?=\[)
    )*+""",
    re.VERBOSE | re.IGNORECASE,
)
PREFIX = rf"(?:\w+:|[{BAR}]\w+[{BAR}])?"
OPENED_CALL = re.compile(rf'<{PREFIX}(?:function|invoke)(?:=| name=)"?([\w-]+)"?>\s*')
CLOSED_CALL = re.compile(rf"\s*</{PREFIX}(?:function|invoke)>")
OPENED_VALUE = re.compile(
    rf'<{PREFIX}param(?:eter)?(?:=| name=)"?([\w.-]+)"?(?: \w+="\w+")?>'
    r"|<arg_key>([\w.-]+)</arg_key>\s*<arg_value>"
)
CLOSED_VALUE = re.compile(rf"</{PREFIX}(?:param(?:eter)?|arg_value)>\s*")
NAME = re.compile(r"(?:(?:to=)?functions\.|call:)?([\w-]+)(?::\d+)?\s*")
PROSE = re.compile(r"(?:\s*+</[^<>]{1,40}>)*+[ \t]*+\n\s*+[^\W\d_][^<{]*+")
"""On lines of its own, with no markup or JSON in it."""


def read(text: str, tools: Collection[str]) -> list[Written]:
    """Prose may follow them. Empty if anything comes first, or if what follows may be a call."""
    is_marked = re.match(r"<|\[[A-Z]|functools\[", text)
    if not is_marked and (calls := _from_json(loose_json.alone(text))):
        # Bare JSON may well be the answer, so it must be exactly calls to known tools.
        return calls if all(name in tools for name, _ in calls) else []
    calls, at = [], _skip(text, 0)
    with contextlib.suppress(ValueError, InputError):
        size_limits.check_json(text, "The reply")
        while at < len(text) and (is_marked or text.startswith("{")):
            found, end = _next_calls(text, at)
            calls += found
            at = _skip(text, end)
    if is_marked and at == len(text):
        return calls
    is_sure = calls and all(name in tools for name, _ in calls)
    return calls if is_sure and (at == len(text) or PROSE.fullmatch(text, end)) else []


def _skip(text: str, at: int) -> int:
    filler = FILLER.match(text, at)
    return filler.end() if filler else at


def _next_calls(text: str, at: int) -> tuple[list[Written], int]:
    """With where they end. Raises `ValueError` if no whole call starts at `at`."""
    if opened := OPENED_CALL.match(text, at):
        arguments, at = _arguments(text, opened.end())
        if closed := CLOSED_CALL.match(text, at):
            return [(opened[1], arguments or {})], closed.end()
        name = opened[1]
    elif named := NAME.match(text, at):
        name, (arguments, at) = named[1], _arguments(text, _skip(text, named.end()))
    else:
        data, at = loose_json.parse_at(text, at)
        if not (calls := _from_json(data)):
            raise ValueError("The JSON is no call.")
        return calls, at
    if arguments is None:
        raise ValueError("The name has no arguments.")
    return [(name, arguments)], at


def _arguments(text: str, at: int) -> tuple[Any, int]:
    if text.startswith("{", at):
        return loose_json.parse_at(text, at)
    values = {}
    while opened := OPENED_VALUE.match(text, at):
        closed = CLOSED_VALUE.search(text, opened.end())
        if closed is None or OPENED_VALUE.search(text, opened.end(), closed.start()):
            raise ValueError("A value is never closed.")
        value = text[opened.end() : closed.start()]
        # Only Qwen's template puts a value on lines of its own.
        is_padded = opened[0].startswith("<parameter=")
        value = value.removeprefix("\n").removesuffix("\n") if is_padded else value
        value = value if ' string="true"' in opened[0] else TaggedText(value)
        values[opened[1] or opened[2]], at = value, closed.end()
    return values or None, at


def _from_json(data: Any) -> list[Written]:
    if isinstance(data, dict) and data.keys() == {"tool_calls"}:
        data = data["tool_calls"]
    calls = []
    for each in data if isinstance(data, list) else [data]:
        if isinstance(each, dict) and each.keys() - {"type", "id"} == {"function"}:
            each = each["function"]
        keys = each.keys() - {"type", "id"} if isinstance(each, dict) else set()
        if keys not in ({"name", "arguments"}, {"name", "parameters"}):
            return []
        calls.append((str(each["name"]), each.get("arguments", each.get("parameters")) or {}))
    return calls
