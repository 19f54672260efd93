"""Reads, checks and combines JSON Schemas."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from chordal_schemas.text import clip

Schema = dict[str, Any]
VALUE_RULES = {"format", "pattern", "minLength", "maxLength", "multipleOf", "dateOrder"}
VALUE_RULES |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}


def part(schema: Schema, name: str) -> Schema:
    found = schema.get(name)
    return found if isinstance(found, dict) else {}


def forms(schema: Schema, root: Schema, seen: frozenset[str] = frozenset()) -> Iterator[Schema]:
    """The schema, and those that it refers to or offers."""
    yield schema
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        target = root
        for name in reference.split("/")[1:]:
            target = part(target, name)
        yield from forms(target, root, seen | {reference})
    for key in ("anyOf", "oneOf", "allOf"):
        for each in schema[key] if isinstance(schema.get(key), list) else ():
            yield from forms(each, root, seen) if isinstance(each, dict) else ()


def types(schema: Schema, root: Schema) -> set[str]:
    named = (form.get("type") for form in forms(schema, root))
    lists = (each if isinstance(each, list) else [each] for each in named)
    return {name for each in lists for name in each if isinstance(name, str)}


def nullable(schema: Schema) -> list[str]:
    fields = part(schema, "properties")
    return [name for name in fields if "null" in types(part(fields, name), schema)]


def mistakes(schema: Schema) -> Iterator[tuple[Sequence[str | int], str]]:
    """Why it is no schema that says something, each with its place."""
    import jsonschema

    if not isinstance(schema.get("$schema", ""), str):
        yield ["$schema"], "`$schema` should be an address."
        return
    validator = jsonschema.validators.validator_for(schema)
    try:
        validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        yield error.path, f"{clip(error.message, 300)}."
    if schema and not schema.keys() & {*validator.VALIDATORS, "description", "title"}:
        yield [], "it has no `type` or `properties`."


def checked(schema: Schema) -> Schema:
    if mistake := _first_mistake(json.dumps(schema)):
        raise ValueError(f"is not a JSON Schema: {mistake}")
    return schema


@functools.lru_cache(32)
def _first_mistake(written: str) -> str | None:
    schema = json.loads(written)
    for _, text in mistakes(schema):
        return text
    # Every item would fail on it, and be asked again.
    for reference in re.findall(r'"\$ref": "([^"]*)"', written):
        target = functools.reduce(part, reference.split("/")[1:], schema)
        if not (reference.partition("/")[0] == "#" and target):
            return f"it has no {clip(reference, 100)}."
    return None


def embedded(schema: Schema) -> tuple[Schema, Schema]:
    """To stand inside another schema: the schema, and what that other must have at its root."""
    shared: Schema = {name: schema[name] for name in ("$defs", "definitions") if name in schema}
    return {k: v for k, v in schema.items() if k not in shared and k != "$schema"}, shared


def without_value_rules(schema: Any) -> Any:
    """Its fields, types and choices, with nothing about a text's form or a number's size."""
    if isinstance(schema, list):
        return [without_value_rules(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept: Schema = {}
    for key, value in schema.items():
        if key in ("properties", "patternProperties", "$defs", "definitions"):
            kept[key] = {name: without_value_rules(each) for name, each in value.items()}
        elif key not in VALUE_RULES:
            is_data = key in ("enum", "const", "default", "examples")
            kept[key] = value if is_data else without_value_rules(value)
    return kept


def both(first: Schema, second: Schema) -> Schema:
    """For a model to write to. Servers hold a reply to one object's fields, and not to `allOf`."""
    (one, ones), (other, others) = embedded(first), embedded(second)
    shared = {name: part(ones, name) | part(others, name) for name in ones | others}
    fields, more = part(one, "properties"), part(other, "properties")
    if not (fields and more):
        return {"allOf": [one, other], **shared}
    merged = {name: part(fields, name) | part(more, name) for name in fields | more}
    required = [*dict.fromkeys([*one.get("required", ()), *other.get("required", ())])]
    return {"type": "object", "properties": merged, "required": required, **shared}
