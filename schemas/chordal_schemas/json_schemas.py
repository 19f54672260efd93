"""Reads the JSON Schema of a tool's arguments."""

from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]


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
