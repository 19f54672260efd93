"""Reads replies as small models and their servers write them.

They leave reasoning in the text, write tool calls as text, send nested arguments as strings, and
leave out or repeat the ids of calls.
"""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.replies import (
    attempted_calls,
    declared_types,
    loose_json,
    written_calls,
)
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.json_schemas import Schema, forms, part
from chordal_schemas.text import excerpt, valid_text

OPENED_REASONING = re.compile(
    r"(?:\s*(?:<think>|\[THINK]).*?(?:(?<![`'\"])</think>|\[/THINK]|\Z))+\s*", re.DOTALL
)
# The opening tag may have been part of the prompt. One in quotes or between words is only named.
CLOSING_TAG = re.compile(r"(?:(?<![`'\" ])</think>|(?<= )</think>(?! ))(?![`'\"])\s*")
UNREADABLE = "[unreadable]"
TOO_LARGE_KEPT = 4000


def repair(
    response: ai.ModelResponse,
    tools: Sequence[ToolDefinition],
    used: set[str],
    reply_schema: Schema | None = None,
) -> None:
    """`used` holds the ids of the conversation's earlier calls."""
    by_name = {tool.name: tool for tool in tools}
    texts = [each for each in response.parts if isinstance(each, ai.TextPart)]
    if texts and (end := _end_of_reasoning(texts[0].content)):
        thought, texts[0].content = texts[0].content[:end], texts[0].content[end:]
        if not (texts[0].content or response.tool_calls):
            response.parts = [ai.ThinkingPart(thought), *response.parts]
    text = "".join(each.content for each in texts).strip()
    if tools and not response.tool_calls and _share_of_output(text, reply_schema) < 1:
        _add_calls_in(text, response, tools)
    for call in response.tool_calls:
        if not call.tool_call_id or call.tool_call_id in used:
            call.tool_call_id = _new_id()
        used.add(call.tool_call_id)
        # Some providers close the brackets of a call that ran out of tokens.
        cut_off = response.finish_reason == "length" and call is response.parts[-1]
        call.args = _arguments(call.args, by_name.get(call.tool_name), cut_off)
    for said in response.parts:
        if isinstance(said, ai.TextPart | ai.ThinkingPart):
            said.content = valid_text(said.content)


def may_be_call(text: str, tools: Sequence[ToolDefinition], reply_schema: Schema | None) -> bool:
    """Whether a reply in which `repair` found no call leaves room for doubt."""
    if not tools or _share_of_output(text, reply_schema) > 0.5:
        return False
    return attempted_calls.may_be_call(text, _parameters(tools))


def _parameters(tools: Sequence[ToolDefinition]) -> attempted_calls.Tools:
    return {tool.name: part(tool.parameters_json_schema, "properties") for tool in tools}


def _end_of_reasoning(text: str) -> int:
    if opened := OPENED_REASONING.match(text):
        return opened.end()
    if (tag := CLOSING_TAG.search(text)) is None:
        return 0
    before = text[: tag.start()].lstrip()
    is_data = (
        before.startswith(("{", "[", "<tool", "<function", "<|python")) or before.count("```") % 2
    )
    return 0 if is_data or "<think>" in before else tag.end()


def _share_of_output(text: str, schema: Schema | None) -> float:
    """Of the reply's keys. A worker's `output` may itself have `tool`, or a tool's name."""
    data = loose_json.unwrap(text) if schema else None
    if not (schema and data and isinstance(data, dict | list)):
        return 0
    if isinstance(data, list):
        data, offered = data[0], forms(part(schema, "items"), schema)
    else:
        offered = forms(schema, schema)
    fields = {name for form in offered for name in part(form, "properties")}
    if not isinstance(data, dict):
        return 0
    return len(data.keys() & fields) / len(data) if data else 1


def _add_calls_in(text: str, response: ai.ModelResponse, tools: Sequence[ToolDefinition]) -> None:
    """A call that cannot be read is added with no arguments, to be sent back. Its text stays."""
    parameters = _parameters(tools)
    if calls := written_calls.read(text, parameters):
        response.parts = [each for each in response.parts if not isinstance(each, ai.TextPart)]
    elif name := attempted_calls.tool_of(text, parameters):
        calls = [(name, UNREADABLE)]
    response.parts = [*response.parts, *(ai.ToolCallPart(*each, _new_id()) for each in calls)]


def _new_id() -> str:
    """Mistral's templates take only nine letters or digits."""
    return secrets.token_hex(5)[:9]


def _arguments(raw: Any, tool: ToolDefinition | None, cut_off: bool) -> dict[str, Any] | str:
    """A dict only if they are whole. Otherwise the text that the model wrote."""
    arguments = loose_json.unwrap(raw or {})
    if not isinstance(arguments, dict) or cut_off:
        return _as_written(raw)
    try:
        arguments = declared_types.arguments(arguments, tool) if tool else arguments
        return dict(size_limits.plain(arguments, "The call", size_limits.OUTPUT_BYTES))
    except InputError as error:
        return f"[{error}] {excerpt(_as_written(raw), TOO_LARGE_KEPT)}"


def _as_written(raw: Any) -> str:
    try:
        return valid_text(raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False))
    except RecursionError:
        return UNREADABLE
