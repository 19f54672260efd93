"""Reads JSON as models write it. What is incomplete is refused, never guessed."""

import contextlib
import json
import re
from typing import Any, NoReturn

from chordal_cluster.models.replies import exact_numbers
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError

FENCED = re.compile(r"```[a-zA-Z0-9]*+(.*?)```", re.DOTALL)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decoder = json.JSONDecoder(
    strict=False, parse_constant=_refuse, parse_float=exact_numbers.parse_float
)


def parse(text: str) -> Any:
    """The JSON that `text` is, or that its one fenced block is. Else a `ValueError`."""
    text = text.strip()
    blocks = FENCED.findall(text)
    whole = FENCED.fullmatch(text)
    problem: Exception = ValueError()
    for candidate in [text, *(whole.groups() if whole else blocks if len(blocks) == 1 else [])]:
        try:
            size_limits.check_json(candidate, "The JSON")
            return _decoder.decode(candidate.strip())
        except (ValueError, RecursionError, InputError) as error:
            problem = error
    raise ValueError(str(problem))


def alone(text: str) -> Any:
    """The JSON that is all of `text`, fenced or not. Null if there is anything else."""
    with contextlib.suppress(ValueError, RecursionError, InputError):
        whole = FENCED.fullmatch(text)
        size_limits.check_json(text, "The JSON")
        return unwrap(_decoder.decode(whole[1].strip() if whole else text))
    return None


def parse_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and where it ends. Else a `ValueError`."""
    try:
        return _decoder.raw_decode(text, start)
    except RecursionError as error:
        raise ValueError(str(error)) from None


def unwrap(value: Any) -> Any:
    """The list or object inside however many layers of string. Anything else is left as it is."""
    inner = value
    try:
        while isinstance(inner, str):
            inner = parse(inner)
    except ValueError:
        return value
    return inner if isinstance(inner, list | dict) else value
