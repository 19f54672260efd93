"""A model of the OpenAI Agents SDK as a model step."""

import dataclasses
from collections.abc import AsyncIterator
from typing import Any

import agents
from openai.types.responses import Response, ResponseCompletedEvent
from pydantic_ai import messages as ai
from pydantic_ai.usage import RequestUsage

from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import PLAIN_SETTINGS, ModelStep, OwnModel, Performed
from chordal_worker_pool.kinds.framework import common_messages, model_calls
from chordal_worker_pool.kinds.framework.openai_items import as_input, items_of, parts_of
from chordal_worker_pool.kinds.framework.run import Run

ARGUMENTS = "system_instructions input model_settings tools output_schema handoffs tracing"
Asked = dict[str, Any]
"""The arguments of `get_response`, by name."""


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
        asked |= dict(zip(ARGUMENTS.split(), args, strict=False))
        said = await self._run.take_model(self._step(asked), lambda now: self._call(now, asked))
        response = model_calls.response_of(said, self.model)
        native = said.native or {"output": [*items_of([response])], "id": None}
        usage = agents.Usage(requests=1, **model_calls.tokens_of(response))
        return agents.ModelResponse(Response.construct(**native).output, usage, native["id"])

    async def stream_response(self, *args: Any, **asked: Any) -> AsyncIterator[Any]:
        got = await self.get_response(*args, **asked)
        whole = Response.construct(id=got.response_id, output=got.output, status="completed")
        yield ResponseCompletedEvent(type="response.completed", response=whole, sequence_number=0)

    async def _call(self, now: Performing, asked: Asked) -> Performed:
        settings = asked["model_settings"]
        call = model_calls.OwnCall(now, settings.max_tokens)
        settings = dataclasses.replace(settings, max_tokens=call.cap or settings.max_tokens)
        sent = asked | {"model_settings": settings}
        sent |= as_input(now.order.messages) if now.order.messages else {}
        for stream in call.tries():
            with call.sending():
                own = self._own or self._provider.get_model(self._selected)
                got: Any = await (_streamed(now, own, sent) if stream else own.get_response(**sent))
                items = [each.model_dump(mode="json", exclude_unset=True) for each in got.output]
                response = ai.ModelResponse([*parts_of(items)], usage=_usage(got.usage))
                call.answered(
                    response, {"output": items, "id": got.id if stream else got.response_id}
                )
        return call.outcome

    def _step(self, asked: Asked) -> ModelStep:
        given, system = asked["input"], asked["system_instructions"]
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        parts = [*([ai.SystemPromptPart(system)] if system else []), *parts_of(items)]
        messages, model = common_messages.grouped(parts), self._model(asked)
        return ModelStep(messages, _parameters(asked), model, _settings(asked["model_settings"]))

    def _model(self, asked: Asked) -> OwnModel:
        hosted = [each.name for each in asked["tools"] if not isinstance(each, agents.FunctionTool)]
        stored = [name for name in (*model_calls.SERVER_STATE, "prompt") if asked.get(name)]
        uncountable = model_calls.uncountable(hosted, stored)
        provider, name = "openai", self.model
        if (client := getattr(self._own, "_client", None)) is None and "/" in name:
            provider, name = name.split("/", 1)  # As LiteLLM writes it.
        url = getattr(client or self._own, "base_url", None)
        return OwnModel(provider, name, url and str(url), uncountable, self._selected is None)


def _parameters(asked: Asked) -> Any:
    functions = (each for each in asked["tools"] if isinstance(each, agents.FunctionTool))
    tools = [(each.name, each.description, each.params_json_schema) for each in functions]
    tools += [(to.tool_name, to.tool_description, to.input_json_schema) for to in asked["handoffs"]]
    is_typed = (schema := asked["output_schema"]) and not schema.is_plain_text()
    return common_messages.parameters(tools, schema.json_schema() if is_typed else None)


def _settings(own: agents.ModelSettings) -> dict[str, Any]:
    settings = {name: getattr(own, name, None) for name in PLAIN_SETTINGS}
    settings["tool_choice"] = common_messages.tool_choice(own.tool_choice)
    return settings | {"service_tier": (own.extra_args or {}).get("service_tier")}


async def _streamed(now: Performing, model: agents.Model, asked: Asked) -> Any:
    whole, settings = None, dataclasses.replace(asked["model_settings"], include_usage=True)
    async for event in model.stream_response(**asked | {"model_settings": settings}):
        if event.type == "response.output_text.delta":
            now.wrote(event.delta)
        whole = event.response if event.type == "response.completed" else whole
    if whole is None:
        raise ConnectionError("The stream broke off.")
    return whole


def _usage(own: Any) -> RequestUsage:
    if own is None:
        return RequestUsage()
    cached = getattr(own.input_tokens_details, "cached_tokens", None) or 0
    return RequestUsage(
        input_tokens=own.input_tokens, output_tokens=own.output_tokens, cache_read_tokens=cached
    )
