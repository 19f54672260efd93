"""pydantic-ai's client for each model, made once and shared on the process's loop."""

import asyncio
import contextlib
import inspect
import re
from collections.abc import Sequence
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import event_loops
from chordal_cluster.models import prices, provider_errors
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_schemas.errors import ChordalError

LOCAL_TIMEOUT = 3600
CONNECT_SECONDS = 5
RESPONSES_API = ("openai", "openai-responses")
OPENAI_SDK = (*RESPONSES_API, "openai-chat")
SEPARATE_CONNECT_TIMEOUT = (*OPENAI_SDK, "anthropic")
NO_KEY = "no-key"
_models: dict[tuple[str, str | None, str | None], Model] = {}


async def warm(resolved_models: Sequence[ResolvedModel]) -> None:
    ModelMessagesTypeAdapter.validate_json("[]")  # Its schema is built on first use, and slowly.
    for resolved in resolved_models:
        prices.worst_case(resolved, 1)
        if not resolved.is_local:
            with contextlib.suppress(ModelFailure):
                await model_for(resolved)


async def model_for(resolved: ResolvedModel) -> Model:
    identity = resolved.spec.name, resolved.spec.base_url, resolved.spec.api_key_env
    if identity not in _models:
        if missing := resolved.missing_key():
            raise ModelFailure("setting", missing)
        try:
            base_url, key = resolved.spec.base_url, resolved.key
            if resolved.is_local:
                from chordal_cluster.models import local

                server = await event_loops.in_thread(lambda: local.serve(resolved.spec.name))
                base_url, key = server.base_url, server.api_key
            _models.setdefault(identity, _build(resolved, base_url, key))
        except ChordalError as error:
            raise ModelFailure("setting", str(error)) from error
        except Exception as error:
            text = f"The model {resolved.spec.name} ({resolved.setting}) cannot be used: {error}"
            raise ModelFailure("setting", text) from error
    return _models[identity]


def _build(resolved: ResolvedModel, base_url: str | None, key: str | None) -> Model:
    provider: Any = infer_provider_class(resolved.provider)
    # Given no key, a provider would read its own from the environment and send it to `base_url`.
    given: dict[str, Any] = {"api_key": key or (NO_KEY if base_url else None), "base_url": base_url}
    if resolved.provider in OPENAI_SDK:
        import openai

        given["http_client"] = openai.DefaultAioHttpClient()
    if base_url and "base_url" not in inspect.signature(provider.__init__).parameters:
        raise ValueError("this provider takes no base_url. Write openai-chat:MODEL instead.")
    made = provider(**{name: value for name, value in given.items() if value is not None})
    if hasattr(made.client, "max_retries"):
        made.client.max_retries = 0
    if (
        resolved.provider == "openai-chat"
        and base_url
        and not re.match(r"gpt-|o\d", resolved.model_name)
    ):
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile

        # Some servers ignore max_completion_tokens, and the budget rests on the output cap.
        profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
        return OpenAIChatModel(resolved.model_name, provider=made, profile=profile)
    return infer_model(f"{resolved.provider}:{resolved.model_name}", lambda _: made)


async def request(
    resolved: ResolvedModel, messages: list[ModelMessage], tools: list[ToolDefinition]
) -> ModelResponse:
    """One HTTP request. The SDK's own retries are off: they would pass the gateway unseen."""
    model = await model_for(resolved)
    spec = resolved.spec
    # Calls to the local model take turns on a CPU.
    timeout = (
        LOCAL_TIMEOUT
        if resolved.is_local and "timeout" not in spec.model_fields_set
        else spec.timeout
    )
    # OpenAI would otherwise keep each response, where `erase` cannot reach it.
    unstored = {"openai_store": False} if resolved.provider in RESPONSES_API else {}
    settings: Any = {"cache": spec.prompt_cache, **unstored, **spec.settings}
    settings |= {"max_tokens": spec.max_output_tokens, "timeout": timeout}
    if resolved.provider in SEPARATE_CONNECT_TIMEOUT:
        settings["timeout"] = httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
    # As a setting it has the client copied for each call, so that is only the second choice.
    if getattr(getattr(model, "client", None), "max_retries", None) != 0:
        settings["max_retries"] = 0
    try:
        async with asyncio.timeout(timeout + 1):
            return await model_request(
                model,
                messages,
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            )
    except Exception as error:
        raise provider_errors.classify(error, resolved) from error
