"""Asks a server to force a tool call, or to hold a reply to a schema, until it refuses to."""

from typing import Any, NamedTuple

from chordal_cluster.models.catalog import CHAT_FORMAT, ResolvedModel
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.providers import claude
from chordal_cluster.models.providers.provider_errors import ModelFailure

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
    if not conversation.must_call:
        if conversation.tools or not (in_chat_format and conversation.reply_schema):
            return []
        held = {"name": "result", "schema": conversation.reply_schema}
        body = {"response_format": {"type": "json_schema", "json_schema": held}}
        return [Constraint("response_format", {"extra_body": body})]
    if claude.refuses_forced_tools(resolved.model_name):
        return []
    required = Constraint("tool_choice", {"tool_choice": "required"})
    if not in_chat_format:
        # These rarely need it, and some think less when forced, so they get one free try.
        return [required] if any(not each.calls for each in conversation.replies[-1:]) else []
    if not (resolved.is_local or (spec.base_url or "").startswith("http:")):
        return [required]
    # llama.cpp lets text come before a required call, and a small model then writes until its cap.
    # A field of its own holds the reply to a schema from the start. Other servers ignore that.
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": tool.name}, "arguments": tool.parameters_json_schema},
            "required": ["name", "arguments"],
        }
        for tool in conversation.tools
    ]
    both = required.settings | {"extra_body": {"json_schema": {"anyOf": calls}}}
    return [Constraint("json_schema", both), required]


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
