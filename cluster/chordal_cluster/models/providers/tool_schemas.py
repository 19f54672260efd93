"""Adapts a tool's name and schema to what every provider accepts.

The tool still judges its own arguments, so a schema may safely be made looser.
"""

import dataclasses
import re
import unicodedata
from typing import Any

from pydantic_ai.tools import ToolDefinition

from chordal_cluster import fingerprint

LONGEST_NAME = 64
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
"""Anthropic's rule."""
COMBINERS = ("allOf", "anyOf", "oneOf")
NOT_AT_THE_ROOT = (*COMBINERS, "enum", "not", "$ref")
HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
HOLD_SCHEMAS = (*COMBINERS, "not", "items", "prefixItems", "additionalProperties")


def portable_name(name: str) -> str:
    if re.fullmatch(rf"[A-Za-z0-9_-]{{1,{LONGEST_NAME}}}", name):
        return name
    letters = re.sub(r"[^A-Za-z0-9_-]", "", unicodedata.normalize("NFKD", name))
    return f"{letters[: LONGEST_NAME - 9]}_{fingerprint.digest(name)[:8]}"


def portable(tool: ToolDefinition) -> ToolDefinition:
    schema = _with_items(_one_object(tool.parameters_json_schema, tool.parameters_json_schema))
    schema["properties"] = {_wire_name(name): each for name, each in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [*map(_wire_name, schema["required"])]
    return dataclasses.replace(tool, parameters_json_schema=schema)


def own_names(tool: ToolDefinition, arguments: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments, under the names that they had before `portable`."""
    schema = tool.parameters_json_schema
    names = {_wire_name(name): name for name in _one_object(schema, schema)["properties"]}
    return {names.get(name, name): value for name, value in arguments.items()}


def _wire_name(name: str) -> str:
    return name if PROPERTY_NAME.fullmatch(name) else portable_name(name)


def _one_object(schema: Any, root: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """With the properties of all its branches. It requires only those that every branch does."""
    if not isinstance(schema, dict) or depth > 8:
        return {"type": "object", "properties": {}}
    merged = {name: value for name, value in schema.items() if name not in NOT_AT_THE_ROOT}
    properties, required = dict(schema.get("properties") or {}), _required(schema)
    groups = {name: schema.get(name) or [] for name in COMBINERS}
    if "$ref" in schema:
        section, _, name = str(schema["$ref"]).removeprefix("#/").partition("/")
        groups["allOf"] = [*groups["allOf"], root.get(section, {}).get(name)]
    for combiner, group in groups.items():
        branches = [_one_object(each, root, depth + 1) for each in group]
        for branch in branches:
            for name, field in branch["properties"].items():
                same = properties.setdefault(name, field) == field
                properties[name] = field if same else {"anyOf": [properties[name], field]}
            required += [
                name
                for name in _required(branch)
                if combiner == "allOf" or all(name in _required(other) for other in branches)
            ]
    merged.pop("required", None)
    # Gemini refuses a required name that is no property.
    required = [name for name in dict.fromkeys(required) if name in properties]
    merged |= {"type": "object", "properties": properties}
    return merged | {"required": required} if required else merged


def _required(schema: dict[str, Any]) -> list[str]:
    return list(names) if isinstance(names := schema.get("required"), list) else []


def _with_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return [*map(_with_items, schema)]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for keyword, value in schema.items():
        if keyword in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            mended[keyword] = {name: _with_items(each) for name, each in value.items()}
        elif keyword in HOLD_SCHEMAS:
            mended[keyword] = _with_items(value)
    # These are of older drafts of JSON Schema.
    if isinstance(mended.get("items"), list):
        mended["items"] = {"anyOf": mended["items"]} if mended["items"] else {}
    if isinstance(mended.get("required"), bool):
        del mended["required"]
    if "array" in str(mended.get("type")):
        mended.setdefault("items", {})
    return mended
