"""Asks a server to force a tool call, or to hold a reply to a schema, until it refuses to."""

from typing import Any, NamedTuple

from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.catalog import CHAT_FORMAT, ResolvedModel
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.providers import claude
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas import json_schemas

_refused: set[tuple[str, str | None, str]] = set()
"""Each model that answered only once it was no longer asked for a constraint."""


class Constraint(NamedTuple):
    name: str
    settings: dict[str, Any]


def choose(resolved: ResolvedModel, conversation: Conversation) -> Constraint | None:
    refused = _refused | conversation.refused_constraints
    ways = _strongest_first(resolved, conversation)
    return next((each for each in ways if _key(resolved, each) not in refused), None)


def _strongest_first(resolved: ResolvedModel, conversation: Conversation) -> list[Constraint]:
    in_chat_format, spec = resolved.provider in CHAT_FORMAT, resolved.spec
    is_own_server = resolved.is_local or (spec.base_url or "").startswith("http:")
    if not conversation.must_call:
        schema, tools = conversation.reply_schema, conversation.tools
        if conversation.has_tools or not (in_chat_format and schema):
            return []
        others = [*map(_as_text, tools), *map(_as_field, conversation.dropped_tools)]
        if others and is_own_server:
            # It allows nothing but the schema, so the model could only make a result up.
            own, shared = json_schemas.embedded(schema)
            schema = {"anyOf": [own, *others], **shared}
        # Held to a date's format, a model that copies 05/02/18 writes 0502-01-18, which is valid.
        # So such rules are only in the prompt, and are checked afterwards.
        held = {"name": "result", "schema": json_schemas.without_value_rules(schema)}
        body = {"response_format": {"type": "json_schema", "json_schema": held}}
        return [Constraint("response_format", {"extra_body": body})]
    if claude.refuses_forced_tools(resolved.model_name):
        return []
    required = Constraint("tool_choice", {"tool_choice": "required"})
    if not in_chat_format:
        # These rarely need it, and some think less when forced, so they get one free try.
        return [required] if any(not each.calls for each in conversation.replies[-1:]) else []
    if not is_own_server:
        return [required]
    # llama.cpp lets text come before a required call, and a small model then writes until its cap.
    # A field of its own holds the reply to a schema from the start. Other servers ignore that.
    calls = [*map(_as_text, conversation.tools)]
    both = required.settings | {"extra_body": {"json_schema": {"anyOf": calls}}}
    return [Constraint("json_schema", both), required]


def _as_text(tool: ToolDefinition) -> dict[str, Any]:
    """The schema of a call that is written as the reply's text."""
    fields = {"name": {"const": tool.name}, "arguments": tool.parameters_json_schema}
    return {"type": "object", "properties": fields, "required": ["name", "arguments"]}


def _as_field(tool: ToolDefinition) -> dict[str, Any]:
    fields = {tool.name: {"type": "string"}}
    return {"type": "object", "properties": fields, "required": [tool.name]}


def may_have_caused(constraint: Constraint | None, failure: ModelFailure) -> bool:
    words = ("tool_choice", "tool choice", "json_schema", "response_format", "grammar")
    named = any(word in failure.text.lower() for word in words)
    return constraint is not None and (named or failure.kind == "refused")


def drop(constraint: Constraint, resolved: ResolvedModel, conversation: Conversation) -> None:
    conversation.refused_constraints.add(_key(resolved, constraint))


def remember(conversation: Conversation) -> None:
    """Call it after an answer. Until then, a refusal may have had another cause."""
    _refused.update(conversation.refused_constraints)


def _key(resolved: ResolvedModel, constraint: Constraint) -> tuple[str, str | None, str]:
    return resolved.spec.name, resolved.spec.base_url, constraint.name
