"""Checks a person's correction of a tool call: it runs just as they gave it, or is refused."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from chordal_cluster.store.proposals import NewRequest
from chordal_schemas import json_schemas, size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.json_schemas import Schema
from chordal_schemas.text import clip, suggestion

# In much of the world, a point marks the thousands.
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d\d0")


def parsed(text: str | bytes) -> Any:
    """JSON with its numbers as they were written. Raises `ValueError`."""
    return json.loads(text, parse_float=Decimal, object_pairs_hook=_each_once)


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise InputError(f'"{clip(name, 80)}" is given twice.')
    return dict(pairs)


def checked(ask: NewRequest, changes: Any) -> dict[str, Any]:
    """The worker also tries the tool's own validators, and asks again if they refuse."""
    import jsonschema

    if ask.kind == "approval" and ask.parameters is None and ask.tool and not ask.proposal:
        raise InputError(f"The agent allows no correction of {ask.tool}.")
    if not (ask.kind == "approval" or ask.since_backup) or ask.parameters is None:
        raise InputError("Only the approval of a tool call has arguments to correct.")
    if not isinstance(changes, Mapping):
        raise InputError('The arguments should be a JSON object, such as {"euros": 40}.')
    size_limits.plain(dict(changes), "The arguments", size_limits.GOAL_BYTES)
    root = {k: v for k, v in ask.parameters.items() if k in ("properties", "$defs", "definitions")}
    schema: Schema = {"properties": {}} | root
    exact = _exact(dict(changes), ask.arguments or {}, schema, root, ask.tool or "")
    exact = size_limits.plain(exact, "The arguments", size_limits.GOAL_BYTES)
    for error in jsonschema.Draft202012Validator(root).iter_errors(exact):
        name = ".".join(map(str, error.path))
        said = error.message.replace("of type 'integer'", "a whole number")
        raise InputError(f"The argument {name} is wrong: {said}.")
    return dict(exact)


def _exact(value: Any, before: Any, schema: Schema, root: Schema, name: str) -> Any:
    """`before` is what the request showed in its place."""
    forms = list(json_schemas.forms(schema, root))
    kinds = json_schemas.types(schema, root)
    if isinstance(value, Mapping):
        return _exact_fields(value, before if isinstance(before, dict) else {}, forms, root, name)
    if isinstance(value, list | tuple):
        items: Schema = next((f["items"] for f in forms if isinstance(f.get("items"), dict)), {})
        shown = dict(enumerate(before)) if isinstance(before, list) else {}
        return [_exact(v, shown.get(n), items, root, f"{name}.{n}") for n, v in enumerate(value)]
    if value == before and type(value) is type(before):
        return value
    if isinstance(value, Decimal) or (isinstance(value, str) and "number" in kinds):
        _refuse_thousands(str(value), name)
    if isinstance(value, Decimal) or (type(value) is int and "number" in kinds):
        return _exact_number(value, kinds, name)
    is_one_line = isinstance(value, str) and "\n" not in value.rstrip("\r\n")
    if is_one_line and value != value.rstrip() and "\n" not in str(before):
        text = f"{name} ends with a line break or a space, which would be passed on. Remove it."
        raise InputError(text)
    return value


def _exact_fields(
    value: Mapping[str, Any], before: dict[str, Any], forms: list[Schema], root: Schema, name: str
) -> dict[str, Any]:
    fields = {k: v for form in forms for k, v in form.get("properties", {}).items()}
    others = next(filter(None, (form.get("additionalProperties") for form in forms)), None)
    is_closed = not others and any("properties" in form for form in forms)
    known = {*fields, *before}
    for key in value.keys() - known if is_closed else ():
        hint = suggestion(str(key), known)
        raise InputError(f'{name} has no argument "{clip(str(key), 80)}". {hint}')
    found = {}
    for key, each in value.items():
        schema = fields.get(key, others)
        schema = schema if isinstance(schema, dict) else {}
        found[key] = _exact(each, before.get(key), schema, root, f"{name}.{key}")
    return found


def _refuse_thousands(written: str, name: str) -> None:
    if THOUSANDS.fullmatch(written.strip()):
        small, large = format(Decimal(written).normalize(), "f"), written.replace(".", "")
        text = f"{name} is {written}, which can be read two ways. Write {small} or {large}."
        raise InputError(text)


def _exact_number(number: Decimal | int, kinds: set[str], name: str) -> Any:
    near = float(Decimal(number))
    if Decimal(repr(near)) == number:
        return number if isinstance(number, int) else near
    if isinstance(number, int) and "integer" in kinds:
        return number
    if {"number", "string"} <= kinds:  # A Decimal, which takes all its digits as text.
        return str(number)
    raise InputError(f"{name} has more digits than the tool takes: it would become {near!r}.")
