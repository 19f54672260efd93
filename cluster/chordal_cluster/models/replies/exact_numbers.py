"""Carries all the digits of a JSON number as far as the schema that says what it is for."""

import contextlib
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # It is slow to import.
    from pydantic_ai.messages import ModelResponse

MAY_BE_LONG = re.compile(rb"\d(?:[\d.]{15}|[eE][+-]?\d{3})")
EVENT_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)


class LongNumber(float):
    """A number that a float cannot hold. It is the nearest float, unless `digits` is asked for."""

    digits: str


def parse_float(written: str) -> float:
    near = float(written)
    with contextlib.suppress(ArithmeticError):
        if Decimal(repr(near)) != Decimal(written):
            number = LongNumber(near)
            number.digits = written
            return number
    return near


def restore(response: "ModelResponse", body: bytes) -> None:
    """Gives calls the digits that an SDK dropped as it parsed `body`, a reply or a stream.

    Anthropic and Gemini send arguments as objects, and so do some servers of the chat format.
    """
    if not (response.tool_calls and MAY_BE_LONG.search(body)):
        return
    sent: list[dict[str, Any]] = []
    for document in EVENT_DATA.findall(body) or [body]:
        with contextlib.suppress(ValueError, RecursionError):
            sent += _arguments_in(json.loads(document, parse_float=parse_float))
    for call in response.tool_calls:
        if (rounded := call.args_as_dict()) and rounded in sent:
            call.args = sent.pop(sent.index(rounded))


def _arguments_in(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, list):
        for each in data:
            yield from _arguments_in(each)
    elif isinstance(data, dict):
        for key, each in data.items():
            if key in ("input", "args", "arguments") and isinstance(each, dict):
                yield each
            else:
                yield from _arguments_in(each)
