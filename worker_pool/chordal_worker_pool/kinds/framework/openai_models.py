"""A model of the OpenAI Agents SDK as a model step, and its items as Pydantic AI's messages."""

import dataclasses
from collections.abc import AsyncIterator, Iterator
from typing import Any

import agents
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses
from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import PLAIN_SETTINGS, ModelStep, OwnModel, Performed
from chordal_worker_pool.kinds.framework import model_calls
from chordal_worker_pool.kinds.framework.run import Run

ARGUMENTS = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)


class SteppedModel(agents.Model):
    def __init__(self, run: Run, selected: Any, provider: agents.ModelProvider) -> None:
        self._run, self._selected, self._provider = run, selected, provider
        self._own: Any = selected
        if not isinstance(selected, agents.Model):
            try:
                self._own = provider.get_model(selected)
            except Exception:  # It has no key, and needs none if Chordal makes its calls.
                self._own = None
        self.model = str(getattr(self._own, "model", None) or selected or type(self._own).__name__)

    def get_default_model_settings(self) -> Any:
        return self._own and self._own.get_default_model_settings()

    def _get_request_settings(self, settings: Any, **how: Any) -> Any:
        return self._own._get_request_settings(settings, **how) if self._own else settings

    async def get_response(self, *args: Any, **asked: Any) -> agents.ModelResponse:
        asked |= dict(zip(ARGUMENTS, args, strict=False))
        settings = asked["model_settings"]

        async def perform(now: Performing) -> Performed:
            call = model_calls.OwnCall(now, settings.max_tokens)
            for stream in call.tries():
                more = {"max_tokens": call.cap or settings.max_tokens} | (
                    {"include_usage": True} if stream else {}
                )
                sent = asked | {"model_settings": dataclasses.replace(settings, **more)}
                sent |= _as_input(now.order.messages) if now.order.messages else {}
                with call.sending():
                    own = self._own or self._provider.get_model(self._selected)
                    got = await (_streamed(now, own, sent) if stream else own.get_response(**sent))
                    items = [
                        each.model_dump(mode="json", exclude_unset=True) for each in got.output
                    ]
                    native = {
                        "output": items,
                        "id": getattr(got, "response_id", None) or getattr(got, "id", None),
                    }
                    call.answered(_as_response(items, got.usage), native)
            return call.outcome

        said = await self._run.take_async(self._step(asked), perform)
        response = model_calls.response_of(said, self.model)
        native = said.native or {"output": [*_items([response])], "id": None}
        tokens = response.usage
        usage = agents.Usage(
            1,
            input_tokens=tokens.input_tokens,
            output_tokens=tokens.output_tokens,
            total_tokens=tokens.total_tokens,
        )
        output = responses.Response.construct(output=native["output"]).output
        return agents.ModelResponse(output, usage, native["id"])

    async def stream_response(self, *args: Any, **asked: Any) -> AsyncIterator[Any]:
        got = await self.get_response(*args, **asked)
        whole = responses.Response.construct(
            id=got.response_id, output=got.output, usage=None, status="completed"
        )
        yield responses.ResponseCompletedEvent.construct(
            type="response.completed", response=whole, sequence_number=0
        )

    def _step(self, asked: dict[str, Any]) -> ModelStep:
        settings, schema = asked["model_settings"], asked["output_schema"]
        functions = [each for each in asked["tools"] if isinstance(each, agents.FunctionTool)]
        tools = [
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema=t.params_json_schema
            )
            for t in functions
        ]
        tools += [
            ToolDefinition(
                name=h.tool_name,
                description=h.tool_description,
                parameters_json_schema=h.input_json_schema or model_calls.NO_PARAMETERS,
            )
            for h in asked["handoffs"]
        ]
        parameters = model_calls.parameters(
            tools, schema.json_schema() if schema and not schema.is_plain_text() else None
        )
        items = (
            [{"role": "user", "content": asked["input"]}]
            if isinstance(asked["input"], str)
            else asked["input"]
        )
        system = [ai.SystemPromptPart(text) for text in [asked["system_instructions"]] if text]
        plain = {
            name: getattr(settings, name)
            for name in PLAIN_SETTINGS
            if getattr(settings, name, None) is not None
        }
        plain |= model_calls.tool_choice(plain.pop("tool_choice", None))
        plain |= {k: v for k, v in (settings.extra_args or {}).items() if k == "service_tier"}
        on_server = [
            f"its provider's own tool {t.name}"
            for t in asked["tools"]
            if not isinstance(t, agents.FunctionTool)
        ]
        on_server += [
            f"a call with a {name}"
            for name in (*model_calls.SERVER_STATE, "prompt")
            if asked.get(name)
        ]
        provider, _, name = (
            self.model.partition("/") if hasattr(self._own, "api_key") else ("", "", "")
        )
        url = getattr(self._own, "base_url", None) or getattr(
            getattr(self._own, "_client", None), "base_url", None
        )
        own = OwnModel(
            *((provider, name) if name else ("openai", self.model)),
            url and str(url),
            next(iter(on_server), ""),
            is_default=self._selected is None,
        )
        return ModelStep(model_calls.grouped([*system, *_parts(items)]), parameters, own, plain)


async def _streamed(now: Performing, model: agents.Model, asked: dict[str, Any]) -> Any:
    whole = None
    async for event in model.stream_response(**asked):
        if event.type == "response.output_text.delta":
            now.wrote(event.delta)
        whole = event.response if event.type == "response.completed" else whole
    if whole is None:
        raise ConnectionError("The stream broke off.")
    return whole


def _as_response(items: list[Any], usage: Any) -> ai.ModelResponse:
    cached = getattr(usage and usage.input_tokens_details, "cached_tokens", None) or 0
    tokens = (
        RequestUsage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=cached,
        )
        if usage
        else RequestUsage()
    )
    return ai.ModelResponse([*_parts(items)], usage=tokens)


def _parts(items: list[Any]) -> Iterator[Any]:
    names: dict[str, str] = {}
    for item in items:
        match item:
            case {"type": "function_call", "name": name, "call_id": id}:
                names[id] = name
                yield model_calls.tool_call(name, item["arguments"], id)
            case {"type": "function_call_output", "call_id": id}:
                yield ai.ToolReturnPart(names.get(id, "tool"), _content(item["output"]), id)
            case {"role": "user", "content": content}:
                yield ai.UserPromptPart(_content(content))
            case {"role": role, "content": content}:
                text = "".join(each for each in _content(content) if isinstance(each, str))
                yield (ai.TextPart if role == "assistant" else ai.SystemPromptPart)(text)
            case _:
                yield model_calls.opaque(item)


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    pieces = [
        model_calls.attachment(url)
        if (url := each.get("image_url") or each.get("file_url") or each.get("file_data"))
        else each.get("text", each.get("refusal")) or ""
        for each in content
    ]
    return model_calls.joined(pieces)


def _as_input(messages: list[ai.ModelMessage]) -> dict[str, Any]:
    system = [p.content for m in messages for p in m.parts if isinstance(p, ai.SystemPromptPart)]
    return {"system_instructions": "\n\n".join(system) or None, "input": [*_items(messages)]}


def _items(messages: list[Any]) -> Iterator[dict[str, Any]]:
    for part in (part for message in messages for part in message.parts):
        match part:
            case ai.UserPromptPart(content=content):
                yield {"role": "user", "content": _blocks(content)}
            case ai.ToolReturnPart(content=content, tool_call_id=id):
                yield {"type": "function_call_output", "call_id": id, "output": _blocks(content)}
            case ai.ToolCallPart(tool_name=name, tool_call_id=id):
                yield {
                    "type": "function_call",
                    "name": name,
                    "call_id": id,
                    "arguments": part.args_as_json_str(),
                }
            case ai.TextPart(content=text):
                said = [{"type": "output_text", "text": text, "annotations": []}]
                yield {
                    "type": "message",
                    "id": FAKE_RESPONSES_ID,
                    "role": "assistant",
                    "status": "completed",
                    "content": said,
                }
            case _ if item := model_calls.item_in(part):
                yield item


def _blocks(content: Any) -> Any:
    if isinstance(content, str):
        return content
    return [
        {"type": "input_text", "text": each}
        if isinstance(each, str)
        else {"type": "input_image", "image_url": model_calls.url_of(each)}
        for each in content
    ]
