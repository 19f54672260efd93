"""Reads replies as small models and their servers write them.

They leave reasoning in the text, write tool calls as text, and send nested arguments as strings.
"""

import re
from collections.abc import Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models import loose_json

# The opening tag may have been part of the prompt. A tag in backticks is only being quoted.
REASONING = re.compile(r"\A(?:\s*<think>|(?!.*<think>)).*?(?<!`)</think>\s*", re.DOTALL)
MARKUP = re.compile(r"</?(?:tool_call|function_call|tools)>|\[TOOL_CALLS\]|<\|python_tag\|>")
NAMED = re.compile(r"<function=([\w-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
PARAMETER = re.compile(r"<parameter=([\w-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
Written = tuple[str, Any]


def repair(response: ai.ModelResponse, tools: Sequence[ToolDefinition]) -> None:
    schemas = {tool.name: tool.parameters_json_schema for tool in tools}
    texts = [part for part in response.parts if isinstance(part, ai.TextPart)]
    if texts and "</think>" in texts[0].content:
        texts[0].content = REASONING.sub("", texts[0].content)
    if schemas and not response.tool_calls:
        written = _calls_in("".join(part.content for part in texts).strip(), schemas)
        if written:
            kept = [part for part in response.parts if not isinstance(part, ai.TextPart)]
            response.parts = [*kept, *(ai.ToolCallPart(name, args) for name, args in written)]
    for call in response.tool_calls:
        if isinstance(arguments := loose_json.unwrap(call.args), dict):
            fields = schemas.get(call.tool_name, {}).get("properties", {})
            call.args = {k: _unquoted(value, fields.get(k)) for k, value in arguments.items()}


def _calls_in(text: str, schemas: dict[str, Any]) -> list[Written]:
    """Only if the text is nothing but calls. Markup around anything else makes a broken call."""
    if not (MARKUP.match(text) or NAMED.match(text)):
        # Bare JSON may well be the answer, so it must be exactly a call to a known tool.
        found = _from_json(text) if text[:1] in "{[`" else []
        return found if all(name in schemas for name, _ in found) else []
    calls: list[Written] = []
    for piece in filter(None, map(str.strip, MARKUP.split(text))):
        if named := NAMED.fullmatch(piece):
            calls.append((named[1], dict(PARAMETER.findall(named[2])) or named[2].strip()))
        elif found := _from_json(piece):
            calls += found
        else:
            # With arguments that cannot be read, it runs nothing and is sent back.
            name = re.search(r'"name"\s*:\s*"([\w-]+)"', text)
            return [(name[1], "[unreadable]")] if name else []
    return calls


def _from_json(text: str) -> list[Written]:
    data = loose_json.unwrap(text)
    calls = []
    for each in data if isinstance(data, list) else [data]:
        keys = each.keys() - {"type", "id"} if isinstance(each, dict) else set()
        if keys not in ({"name", "arguments"}, {"name", "parameters"}):
            return []
        arguments = each.get("arguments", each.get("parameters"))
        calls.append(
            (str(each["name"]), arguments if isinstance(arguments, dict) else str(arguments))
        )
    return calls


def _unquoted(value: Any, field: Any) -> Any:
    """A list or an object that came as a string, where the tool takes no string."""
    if not (isinstance(value, str) and isinstance(field, dict)):
        return value
    forms = [each for each in field.get("anyOf", [field]) if isinstance(each, dict)]
    kinds = str([each.get("type", "object" if "$ref" in each else "string") for each in forms])
    return value if "string" in kinds else loose_json.unwrap(value)
