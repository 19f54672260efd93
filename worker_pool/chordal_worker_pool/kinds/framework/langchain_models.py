"""A call of a LangChain chat model as a step, and its messages as Pydantic AI's."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core import messages as lc
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import TypeAdapter
from pydantic_ai import messages as ai
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_jsonable_python

from chordal_cluster.models.replies import loose_json
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import ModelStep, OwnModel, Performed
from chordal_worker_pool.kinds.framework import common_messages, model_calls
from chordal_worker_pool.kinds.framework.langchain_messages import messages_of, parts_of
from chordal_worker_pool.kinds.framework.run import Run, around

CAPS = "max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict", "max_new_tokens"
URLS = "openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint"
PROVIDERS = {"google_genai": "google", "google_vertexai": "google", "amazon_bedrock": "bedrock"}
UNBOUNDED = "previous_response_id", "use_previous_response_id"
OF_THE_RUN = "tags", "metadata", "run_name", "run_id"


def install() -> None:
    """`invoke` and `batch` go through `generate`."""
    around(BaseChatModel, "generate", _generate)
    around(BaseChatModel, "agenerate", _generate_async)
    around(BaseChatModel, "stream", _stream)
    around(BaseChatModel, "astream", _stream_async)


def _generate(
    run: Run,
    method: Any,
    model: Any,
    messages: Any,
    stop: Any = None,
    callbacks: Any = None,
    **kwargs: Any,
) -> Any:
    if model_calls.is_sending():
        return method(model, messages, stop, callbacks, **kwargs)
    calls = [_Call(model, each, stop, callbacks, kwargs) for each in messages]
    return LLMResult(generations=[each.result(run.take(each.step, each.perform)) for each in calls])


async def _generate_async(
    run: Run,
    method: Any,
    model: Any,
    messages: Any,
    stop: Any = None,
    callbacks: Any = None,
    **kwargs: Any,
) -> Any:
    if model_calls.is_sending():
        return await method(model, messages, stop, callbacks, **kwargs)
    calls = [_Call(model, each, stop, callbacks, kwargs) for each in messages]
    return LLMResult(
        generations=[e.result(await run.take_model(e.step, e.perform_async)) for e in calls]
    )


def _stream(run: Run, method: Any, model: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """The code gets the reply as one piece, once it is journaled."""
    if model_calls.is_sending():
        yield from method(model, *args, **kwargs)
    else:
        yield _as_chunk(model.invoke(*args, **kwargs))


async def _stream_async(
    run: Run, method: Any, model: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    if model_calls.is_sending():
        async for each in method(model, *args, **kwargs):
            yield each
    else:
        yield _as_chunk(await model.ainvoke(*args, **kwargs))


def _as_chunk(message: lc.AIMessage) -> lc.AIMessageChunk:
    return lc.AIMessageChunk(**dict(message) | {"type": "AIMessageChunk"}, chunk_position="last")


class _Call:
    def __init__(
        self, model: Any, messages: list[Any], stop: Any, callbacks: Any, kwargs: dict[str, Any]
    ) -> None:
        self._model, self._messages, self._stop = model, messages, stop
        self._config: Any = {"callbacks": callbacks} | {
            n: kwargs[n] for n in OF_THE_RUN if kwargs.get(n)
        }
        self._kwargs = {name: each for name, each in kwargs.items() if name not in OF_THE_RUN}
        self._cap_field = next((name for name in CAPS if name in type(model).model_fields), None)
        about = model._get_ls_params(stop, **self._kwargs)
        self._name = about.get("ls_model_name") or type(model).__name__
        self._own_cap = about.get("ls_max_tokens")
        # ChatAnthropic fills in the model's largest, which nobody has chosen.
        if self._own_cap == (getattr(model, "profile", None) or {}).get("max_output_tokens"):
            self._own_cap = None
        settings = {
            "max_tokens": self._own_cap,
            "temperature": about.get("ls_temperature"),
            "stop_sequences": stop,
            "service_tier": self._setting("service_tier"),
            "tool_choice": common_messages.tool_choice(kwargs.get("tool_choice")),
        }
        prompt = common_messages.grouped([part for each in messages for part in parts_of(each)])
        own = self._own_model(about.get("ls_provider", ""))
        self.step = ModelStep(prompt, _parameters(kwargs), own, settings)

    def _setting(self, name: str) -> Any:
        return self._kwargs.get(name) or getattr(self._model, name, None)

    def _own_model(self, provider: str) -> OwnModel:
        hosted = [each["type"] for each in self._kwargs.get("tools") or () if _is_hosted(each)]
        unbounded = [name for name in UNBOUNDED if self._setting(name) not in (None, False)]
        unbounded += ["n"] if (self._setting("n") or 1) > 1 else []
        uncountable = model_calls.uncountable(hosted, unbounded)
        if not self._cap_field:
            uncountable = f"a {type(self._model).__name__}, which has no output cap"
        client = getattr(self._model, "root_client", None)
        urls = [getattr(client, "base_url", None), *map(self._setting, URLS)]
        url = next((str(each) for each in urls if each), None)
        return OwnModel(PROVIDERS.get(provider, provider), self._name, url, uncountable)

    def _asked(
        self, now: Performing, call: model_calls.OwnCall
    ) -> tuple[Any, tuple[Any, Any], dict[str, Any]]:
        """The model as it is to be called, and what with."""
        changes: dict[str, Any] = (
            {"stream_usage": True} if "stream_usage" in type(self._model).model_fields else {}
        )
        kwargs = self._kwargs | {"stop": self._stop}
        if call.cap and self._cap_field:
            changes |= {self._cap_field: call.cap}
            kwargs |= {name: call.cap for name in CAPS if name in kwargs}
        messages = [*messages_of(now.order.messages)] if now.order.messages else self._messages
        return self._model.model_copy(update=changes), (messages, self._config), kwargs

    def perform(self, now: Performing) -> Performed:
        model, args, kwargs = self._asked(now, call := model_calls.OwnCall(now, self._own_cap))
        for stream in call.tries():
            with call.sending():
                pieces = (
                    model.stream(*args, **kwargs) if stream else [model.invoke(*args, **kwargs)]
                )
                _answered(call, [_written(now, each) for each in pieces])
        return call.outcome

    async def perform_async(self, now: Performing) -> Performed:
        model, args, kwargs = self._asked(now, call := model_calls.OwnCall(now, self._own_cap))
        for stream in call.tries():
            with call.sending():
                if stream:
                    _answered(
                        call, [_written(now, each) async for each in model.astream(*args, **kwargs)]
                    )
                else:
                    _answered(call, [await model.ainvoke(*args, **kwargs)])
        return call.outcome

    def result(self, said: Any) -> list[Any]:
        response = model_calls.response_of(said, self._name)
        if said.native:
            return [ChatGeneration(message=lc.AIMessage(**said.native))]
        [message] = [*messages_of([response])] or [lc.AIMessage("")]
        message = message.model_copy(update={"usage_metadata": model_calls.tokens_of(response)})
        if self.step.parameters.output_object:
            with contextlib.suppress(ValueError):
                message.additional_kwargs["parsed"] = loose_json.parse(message.text)
                message.content = json.dumps(message.additional_kwargs["parsed"])
        return [ChatGeneration(message=message)]


def _is_hosted(tool: Any) -> bool:
    return isinstance(tool, dict) and tool.get("type", "function") not in ("function", "custom")


def _parameters(kwargs: dict[str, Any]) -> Any:
    own = (each for each in kwargs.get("tools") or () if not _is_hosted(each))
    functions = (convert_to_openai_tool(each).get("function", {}) for each in own)
    tools = [(e.get("name", ""), e.get("description"), e.get("parameters")) for e in functions]
    return common_messages.parameters(tools, _schema(kwargs))


def _schema(kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """Of a reply that is asked for as JSON, in OpenAI's way or in Anthropic's."""
    wanted = kwargs.get("response_format") or (kwargs.get("output_config") or {}).get("format")
    if isinstance(wanted, type):
        return TypeAdapter(wanted).json_schema()
    found = wanted.get("json_schema", wanted).get("schema") if isinstance(wanted, dict) else None
    return found if isinstance(found, dict) else None


def _written(now: Performing, piece: Any) -> Any:
    if isinstance(piece, lc.AIMessageChunk) and piece.text:
        now.wrote(str(piece.text))
    return piece


def _answered(call: model_calls.OwnCall, pieces: list[Any]) -> None:
    message: Any = lc.message_chunk_to_message(pieces[0] + pieces[1:] if pieces[1:] else pieces[0])
    tokens, said = message.usage_metadata or {}, message.response_metadata
    cached = tokens.get("input_token_details", {})
    usage = RequestUsage(
        input_tokens=tokens.get("input_tokens", 0),
        output_tokens=tokens.get("output_tokens", 0),
        cache_read_tokens=cached.get("cache_read") or 0,
        cache_write_tokens=cached.get("cache_creation") or 0,
    )
    details = {
        "finish_reason": said.get("finish_reason") or said.get("stop_reason"),
        "service_tier": said.get("service_tier"),
    }
    response = ai.ModelResponse([*parts_of(message)], usage=usage, provider_details=details)
    call.answered(response, to_jsonable_python(dict(message), by_alias=True, fallback=str))
