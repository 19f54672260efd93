"""When two tool calls are the same call, however a model spelled their arguments.

Judged by the schema alone. A tool's own validators might give another value after a crash.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from chordal_cluster import fingerprint
from chordal_worker_pool.tools.python import Tool, visible

Schema = dict[str, Any]
NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d{1,99})?")


def call_digest(tool: Tool, arguments: dict[str, Any]) -> str:
    """Two calls are the same call if this is the same. It also makes their idempotency key."""
    schema = tool.definition.parameters_json_schema
    return fingerprint.digest(tool.definition.name, canonical(visible(tool, arguments), schema))


def canonical(value: Any, schema: Schema, root: Schema | None = None) -> Any:
    """With 47.0 and "47" as 47 where a number is wanted, and less what equals its default."""
    root = root or schema
    forms = list(_forms(schema, root, set()))
    if isinstance(value, dict):
        fields = {k: v for form in forms for k, v in _part(form, "properties").items()}
        found = {}
        for name, given in value.items():
            field = _part(fields, name)
            same = canonical(given, field, root)
            if "default" not in field or not _equal(same, canonical(field["default"], field, root)):
                found[name] = same
        return found
    if isinstance(value, list):
        items = next(filter(None, (_part(form, "items") for form in forms)), {})
        return [canonical(each, items, root) for each in value]
    kinds = str([form.get("type") for form in forms])
    if isinstance(value, str):
        if ("number" in kinds or "integer" in kinds) and NUMBER.fullmatch(value.strip()):
            value = json.loads(value)
        elif "boolean" in kinds and value.lower() in ("true", "false"):
            value = value.lower() == "true"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _equal(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other)


def _part(schema: Schema, name: str) -> Schema:
    found = schema.get(name)
    return found if isinstance(found, dict) else {}


def _forms(schema: Schema, root: Schema, seen: set[str]) -> Iterator[Schema]:
    """The schema, and those that it refers to or offers."""
    yield schema
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        target = root
        for name in reference.split("/")[1:]:
            target = _part(target, name)
        yield from _forms(target, root, seen | {reference})
    for key in ("anyOf", "oneOf", "allOf"):
        for each in schema[key] if isinstance(schema.get(key), list) else ():
            yield from _forms(each, root, seen) if isinstance(each, dict) else ()
