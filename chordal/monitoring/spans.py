"""Gives each call of a model or a tool its span, if traces are on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chordal_cluster import tracing
from chordal_cluster.steps.actor import Extension
from chordal_cluster.store.claims import Claim
from chordal_schemas.hooks import Hooks, ModelCall, ToolCall


class Spans(Extension, Hooks):
    def hooks_for(self, claim: Claim) -> Hooks | None:
        return self if tracing.is_on() else None

    def before_model(self, call: ModelCall) -> None:
        call.during.append(_chat(call))

    def before_tool(self, call: ToolCall) -> None:
        call.during.append(_tool(call.tool))


@contextmanager
def _tool(name: str) -> Iterator[None]:
    with tracing.span("execute_tool", name) as facts:
        facts["gen_ai.tool.name"] = name
        yield


@contextmanager
def _chat(call: ModelCall) -> Iterator[None]:
    with tracing.span("chat", call.model) as facts:
        facts["gen_ai.provider.name"] = call.provider.partition("-")[0]
        facts["gen_ai.request.model"] = call.model
        facts["gen_ai.request.max_tokens"] = call.max_output_tokens
        yield
        facts["gen_ai.response.model"] = call.reply.model_name
        facts["gen_ai.usage.input_tokens"] = call.reply.usage.input_tokens
        facts["gen_ai.usage.output_tokens"] = call.reply.usage.output_tokens
        if tracing.captures_content():
            facts["gen_ai.input.messages"] = _content(call.messages)
            facts["gen_ai.output.messages"] = _content([call.reply])


def _content(messages: list[Any]) -> str:
    """In the form of OpenTelemetry's GenAI conventions."""
    from pydantic_ai.models.instrumented import InstrumentationSettings

    settings = InstrumentationSettings(include_binary_content=False)
    return tracing.content(settings.messages_to_otel_messages(messages))
