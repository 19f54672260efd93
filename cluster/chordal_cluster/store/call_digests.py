"""When two calls are the same call, however a model spelled them: they share a digest.

A tool's is judged by its schema alone. Its own validators might give another value after a crash.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from chordal_cluster import fingerprint
from chordal_schemas.json_schemas import Schema, forms, part, types

ANY_NUMBER: Schema = {"type": "number", "items": {"$ref": "#"}}
"""For data that has no schema, in which any "47" may be meant as 47."""
NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.\d{1,99})?")


def of_tool(name: str, arguments: dict[str, Any], schema: Schema) -> str:
    return fingerprint.digest(name, canonical(arguments, schema))


def run_arguments(instruction: str, input: Any, results: Mapping[str, Any]) -> dict[str, Any]:
    """What stands for the arguments of a worker's run."""
    given = {"instruction": instruction, "input": input, "results": dict(results)}
    return {name: value for name, value in given.items() if value not in (None, "", {})}


def of_run(worker: str, arguments: Mapping[str, Any]) -> str:
    """A model words the same work differently each time, so the input decides if there is one."""
    results = sorted(map(fingerprint.digest, arguments.get("results", {}).values()))
    work = arguments.get("input", [arguments.get("instruction"), results])
    return fingerprint.digest("run", worker, canonical(work, ANY_NUMBER))


def of_run_in_line(line: str, arguments: Mapping[str, Any]) -> str:
    """A redo may repeat a run whatever its instruction, unless it has another input."""
    return fingerprint.digest("redo", line, canonical(arguments.get("input"), {}))


def of_line(line: str) -> str:
    """A subtask that was rejected stays so, on any worker and with any input."""
    return fingerprint.digest("line", line)


def of_plan(subtasks: Sequence[Mapping[str, Any]]) -> str:
    fields = ("worker", "instruction", "input", "files", "each")
    each = (fingerprint.digest([subtask.get(name) for name in fields]) for subtask in subtasks)
    return fingerprint.digest("plan", sorted(each))


def canonical(value: Any, schema: Schema, root: Schema | None = None) -> Any:
    """With 47.0 and "47" as 47 where a number is wanted, and less what equals its default."""
    root = root or schema
    offered = list(forms(schema, root))
    if isinstance(value, dict):
        fields = {k: v for form in offered for k, v in part(form, "properties").items()}
        found = {}
        for name, given in value.items():
            field = part(fields, name) or (ANY_NUMBER if root is ANY_NUMBER else {})
            same = canonical(given, field, root)
            if "default" not in field or not _equal(same, canonical(field["default"], field, root)):
                found[name] = same
        return found
    if isinstance(value, list):
        items = next(filter(None, (part(form, "items") for form in offered)), {})
        return [canonical(each, items, root) for each in value]
    kinds = types(schema, root)
    if isinstance(value, str):
        if ("number" in kinds or "integer" in kinds) and NUMBER.fullmatch(value.strip()):
            value = json.loads(value)
        elif "boolean" in kinds and value.lower() in ("true", "false"):
            value = value.lower() == "true"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _equal(one: Any, other: Any) -> bool:
    return type(one) is type(other) and bool(one == other)
