"""Limits on size and nesting, set well above real use, and the check that enforces them."""

import json
import math
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from chordal_schemas.errors import InputError
from chordal_schemas.text import as_text, excerpt

MB = 2**20
GOAL_BYTES = MB
CONTEXT_BYTES = MB
INPUT_BYTES = 32 * MB
PLAN_BYTES = 64 * MB
TEAM_BYTES = 4 * MB
OUTPUT_BYTES = 16 * MB
ANSWER_BYTES = 128 * MB
TOOL_RESULT_CHARACTERS = 400_000
NESTING = 100
VALUES = 2_000_000
WORKSPACE_FILES = 50_000
WORKSPACE_BYTES = 512 * MB
WORKSPACE_FILE_BYTES = 100 * MB


def too_large(what: str, limit: int) -> InputError:
    return InputError(f"{what} is larger than the limit of {limit // MB} MB.")


def valid_text(text: str) -> str:
    """`text` without lone surrogates, which UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain(value: object, what: str, limit: int) -> Any:
    """`value` as plain JSON data within the limits. `what` names it in the error."""
    budget = [VALUES]

    def convert(item: object, depth: int) -> Any:
        budget[0] -= 1
        if depth > NESTING:
            raise InputError(f"{what} is nested deeper than the limit of {NESTING} levels.")
        if budget[0] < 0:
            raise InputError(f"{what} holds more than the limit of {VALUES:,} values.")
        if type(item) is str:
            return valid_text(item)
        if item is None or type(item) in (bool, int):
            return item
        if type(item) is float:
            if not math.isfinite(item):
                raise InputError(f"{what} holds {item}, which JSON cannot.")
            return item
        if isinstance(item, list | tuple):
            return [convert(each, depth + 1) for each in item]
        if isinstance(item, dict):
            keys = [convert(key, depth) for key in item]
            names = [key if isinstance(key, str) else json.dumps(key) for key in keys]
            if len(set(names)) < len(names):
                raise InputError(f"{what} has two keys that are the same in JSON.")
            return dict(zip(names, (convert(v, depth + 1) for v in item.values()), strict=True))
        return convert(_from_library(item, what), depth)

    data = convert(value, 0)
    try:
        size = len(json.dumps(data, ensure_ascii=False).encode())
    except ValueError as error:
        raise InputError(f"{what} is not JSON: {error}") from error
    if size > limit:
        raise too_large(what, limit)
    return data


def _from_library(item: object, what: str) -> Any:
    if isinstance(item, float):
        return float(item)
    try:
        if isinstance(item, BaseModel):
            return item.model_dump(mode="json", by_alias=True)
        return json.loads(json.dumps(to_jsonable_python(item)))
    except (PydanticSerializationError, ValueError) as error:
        raise InputError(f"{what} holds a {type(item).__name__}, which is not JSON.") from error


def as_result(value: object) -> str:
    """What a tool returned, as text for a model. The tool has run, so this must not fail."""
    try:
        text = as_text(plain(value, "The result", ANSWER_BYTES))
    except InputError:
        text = valid_text(str(value))
    return excerpt(text, TOOL_RESULT_CHARACTERS)
