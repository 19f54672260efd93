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
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_jsonable_python

from chordal_cluster.models.replies import loose_json
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import ModelStep, OwnModel, Performed
from chordal_worker_pool.kinds.framework import model_calls
from chordal_worker_pool.kinds.framework.run import Run, around

CAPS = "max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict", "max_new_tokens"
URLS = "openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint"
PROVIDERS = {"google_genai": "google", "google_vertexai": "google", "amazon_bedrock": "bedrock"}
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
        generations=[e.result(await run.take_async(e.step, e.perform_async)) for e in calls]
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
        self._about = about = model._get_ls_params(stop, **self._kwargs)
        self._name, self._own_cap = (
            about.get("ls_model_name") or type(model).__name__,
            about.get("ls_max_tokens"),
        )
        # ChatAnthropic fills in the model's largest, which nobody has chosen.
        if self._own_cap == (getattr(model, "profile", None) or {}).get("max_output_tokens"):
            self._own_cap = None
        self.step = self._step()

    def _step(self) -> ModelStep:
        model, kwargs = self._model, self._kwargs
        tools, on_server = (
            [],
            [] if self._cap_field else [f"a {type(model).__name__}, which has no output cap"],
        )
        for each in kwargs.get("tools") or ():
            if isinstance(each, dict) and each.get("type", "function") not in (
                "function",
                "custom",
            ):
                on_server.append(f"its provider's own tool {each['type']}")
                continue
            function = convert_to_openai_tool(each).get("function", {})
            schema = function.get("parameters") or model_calls.NO_PARAMETERS
            tools.append(
                ToolDefinition(
                    name=function.get("name", ""),
                    description=function.get("description"),
                    parameters_json_schema=schema,
                )
            )
        on_server += ["several replies to one call"] * (
            (kwargs.get("n") or getattr(model, "n", None) or 1) > 1
        )
        on_server += ["a call with a previous_response_id"] * bool(
            kwargs.get("previous_response_id") or getattr(model, "use_previous_response_id", False)
        )
        settings = {
            "max_tokens": self._own_cap,
            "temperature": self._about.get("ls_temperature"),
            "stop_sequences": self._stop,
        }
        settings["service_tier"] = kwargs.get("service_tier") or getattr(
            model, "service_tier", None
        )
        settings = {k: v for k, v in settings.items() if v is not None} | model_calls.tool_choice(
            kwargs.get("tool_choice")
        )
        url = getattr(getattr(model, "root_client", None), "base_url", None)
        url = url or next(filter(None, (getattr(model, name, None) for name in URLS)), None)
        provider = self._about.get("ls_provider", "")
        own = OwnModel(
            PROVIDERS.get(provider, provider),
            self._name,
            url and str(url),
            next(iter(on_server), ""),
        )
        messages = model_calls.grouped([part for each in self._messages for part in _parts(each)])
        return ModelStep(messages, model_calls.parameters(tools, _schema(kwargs)), own, settings)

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
        messages = [*_messages(now.order.messages)] if now.order.messages else self._messages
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
        [message] = [*_messages([response])] or [lc.AIMessage("")]
        tokens = {
            name: getattr(response.usage, name)
            for name in ("input_tokens", "output_tokens", "total_tokens")
        }
        message = message.model_copy(update={"usage_metadata": tokens})
        if self.step.parameters.output_object:
            with contextlib.suppress(ValueError):
                message.additional_kwargs["parsed"] = loose_json.parse(message.text)
                message.content = json.dumps(message.additional_kwargs["parsed"])
        return [ChatGeneration(message=message)]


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
    response = ai.ModelResponse([*_parts(message)], usage=usage, provider_details=details)
    call.answered(response, to_jsonable_python(dict(message), by_alias=True, fallback=str))


def _parts(message: Any) -> Iterator[Any]:
    if isinstance(message, lc.AIMessage):
        blocks = message.content if isinstance(message.content, list) else []
        shown = ("text", "tool_use", "tool_call", "function_call")
        yield from (
            model_calls.opaque(e)
            for e in blocks
            if isinstance(e, dict) and e.get("type") not in shown
        )
        yield from [ai.TextPart(str(message.text))] if message.text else []
        yield from (
            ai.ToolCallPart(e["name"], e["args"], e["id"] or "") for e in message.tool_calls
        )
        yield from (
            ai.ToolCallPart(e["name"] or "", e["args"], e["id"] or "")
            for e in message.invalid_tool_calls
        )
    elif isinstance(message, lc.ToolMessage):
        yield ai.ToolReturnPart(message.name or "tool", _content(message), message.tool_call_id)
    elif isinstance(message, lc.SystemMessage):
        yield ai.SystemPromptPart(str(message.text))
    else:
        yield ai.UserPromptPart(_content(message))


def _content(message: Any) -> Any:
    if isinstance(message.content, str):
        return message.content
    pieces = [
        model_calls.attachment(
            each.get("url") or f"data:{each.get('mime_type')};base64,{each['base64']}"
        )
        if each.keys() & {"url", "base64"}
        else each.get("text") or json.dumps(each, default=str)
        for each in message.content_blocks
    ]
    return model_calls.joined(pieces)


def _messages(messages: list[Any]) -> Iterator[lc.BaseMessage]:
    for message in messages:
        if isinstance(message, ai.ModelResponse):
            own = [*filter(None, map(model_calls.item_in, message.parts))]
            text = "".join(p.content for p in message.parts if isinstance(p, ai.TextPart))
            calls = [
                {"name": c.tool_name, "args": c.args_as_dict(), "id": c.tool_call_id}
                for c in message.tool_calls
            ]
            yield lc.AIMessage(
                [*own, *[{"type": "text", "text": text}] * bool(text)] if own else text,
                tool_calls=calls,
            )
            continue
        for part in message.parts:
            content = part.content
            if not isinstance(content, str):
                content = [
                    {"type": "text", "text": e}
                    if isinstance(e, str)
                    else {"type": "image_url", "image_url": {"url": model_calls.url_of(e)}}
                    for e in content
                ]
            if isinstance(part, ai.ToolReturnPart):
                yield lc.ToolMessage(content, tool_call_id=part.tool_call_id, name=part.tool_name)
            else:
                yield (
                    lc.SystemMessage if isinstance(part, ai.SystemPromptPart) else lc.HumanMessage
                )(content)
