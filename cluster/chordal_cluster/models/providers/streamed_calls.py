"""Streams a call if somebody listens, or if it may be long, and its server is able to."""

import re
from typing import Any, Literal

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import stream_assembly
from chordal_cluster.models.providers.http_clients import Exchange
from chordal_cluster.models.providers.provider_errors import ModelFailure

LONGEST_UNSTREAMED = 8192
"""Tokens. Networks drop a connection that is silent for as long as a longer reply takes."""
ABOUT_STREAMS = re.compile(r"(?i)(?<![a-z])stream|include_usage")
UNABLE = re.compile(r"(?i)support|cannot|not (implemented|allowed)")
_learnt: dict[tuple[str, str | None], Literal["never", "for listeners", "always"]] = {}
"""When to stream, for each model whose server has shown a reason."""


async def request(
    model: Model,
    resolved: ResolvedModel,
    messages: list[ModelMessage],
    how: dict[str, Any],
    exchange: Exchange,
) -> ModelResponse:
    if not _should_stream(resolved, exchange):
        return await model_request(model, messages, **how)
    exchange.streaming = True
    try:
        if stream_fields := _fields_that_ask(model):
            settings = how["model_settings"]
            body = (settings.get("extra_body") or {}) | stream_fields
            asking = how | {"model_settings": settings | {"extra_body": body}}
            response = await model_request(model, messages, **asking)
        else:
            response = await _by_library(model, messages, how, exchange)
    except Exception as error:
        was_answered = not stream_fields and exchange.outcome is not None
        if not (was_answered or _refuses_streams(error, exchange)):
            raise
        exchange.streaming = False
        # A plain reply has cost no second request, and a gateway may stream the next one.
        if was_answered:
            return await model_request(model, messages, **how)
        exchange.outcome = None
        response = await model_request(model, messages, **how)
        _learnt[_key(resolved)] = "never"
        return response
    if exchange.assembly and response.parts and not response.usage.output_tokens:
        # Its plain replies may have usage.
        _learnt.setdefault(_key(resolved), "for listeners")
    return response


def learn_from_loss(resolved: ResolvedModel, exchange: Exchange) -> None:
    """After a call that may have been billed, but brought no reply."""
    key, assembly = _key(resolved), exchange.assembly
    if not exchange.streaming and _learnt.get(key) != "never":
        _learnt[key] = "always"
    elif assembly and assembly.said_done and not assembly.error:
        _learnt[key] = "never"  # Its streams do not show whether they are whole.


def _key(resolved: ResolvedModel) -> tuple[str, str | None]:
    return resolved.spec.name, resolved.spec.base_url


def _should_stream(resolved: ResolvedModel, exchange: Exchange) -> bool:
    learnt = _learnt.get(_key(resolved))
    if learnt == "never" or exchange.outcome:
        return False
    is_long = learnt is None and resolved.spec.max_output_tokens > LONGEST_UNSTREAMED
    return is_long or learnt == "always" or exchange.on_progress is not None


def _fields_that_ask(model: Model) -> dict[str, Any]:
    """For the formats whose streams `http_clients` reads, unknown to the library."""
    kinds = {each.__name__ for each in type(model).__mro__}  # To import them would be slow.
    if "OpenAIChatModel" in kinds:
        return {"stream": True, "stream_options": {"include_usage": True}}
    return {"stream": True} if "OpenAIResponsesModel" in kinds else {}


async def _by_library(
    model: Model, messages: list[ModelMessage], how: dict[str, Any], exchange: Exchange
) -> ModelResponse:
    async with model_request_stream(model, messages, **how) as stream:
        if response := await stream_assembly.from_library(stream, exchange.on_progress):
            return response
    raise ModelFailure("passing", f"The stream of {model.model_name} broke off.", lost=True)


def _refuses_streams(error: Exception, exchange: Exchange) -> bool:
    status, said = getattr(error, "status_code", None), str(getattr(error, "body", None))
    if exchange.assembly or not ABOUT_STREAMS.search(said):
        return False
    return status in (400, 404, 405, 422, 501) or (status == 500 and bool(UNABLE.search(said)))
