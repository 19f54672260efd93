"""OpenAI's chat format, as other makers' servers speak it."""

import contextlib
import json
import re
from collections import deque
from typing import Any

import httpx2
import openai
import pydantic_core
from openai.resources.chat import AsyncCompletions
from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile

from chordal_cluster.models.providers import http_clients


class CompatibleChatModel(OpenAIChatModel):
    def __init__(
        self, name: str, provider: Any, http: httpx2.AsyncClient, own_server: bool
    ) -> None:
        # The library would drop a <think> that is never closed, and leave the thoughts as text.
        profile = OpenAIModelProfile(
            thinking_tags=("<assistant_thinking>", "</assistant_thinking>")
        )
        if own_server and not re.match(r"gpt-|o\d", name):
            # Some servers ignore max_completion_tokens, and the budget rests on the output cap.
            profile["openai_chat_supports_max_completion_tokens"] = False
        super().__init__(name, provider=provider, profile=profile)
        provider.client.chat.completions = _Completions(provider.client, http)
        self._prepared: deque[tuple[Any, Any]] = deque(maxlen=16)

    def prepare_request(self, model_settings: Any, model_request_parameters: Any) -> Any:
        """It rewrites every tool's schema, and all calls of a worker have the same tools."""
        given = model_settings, model_request_parameters
        for earlier, prepared in self._prepared:
            if earlier == given:
                return prepared
        self._prepared.appendleft((given, prepared := super().prepare_request(*given)))
        return prepared

    def _process_provider_details(self, response: Any) -> dict[str, Any] | None:
        details = super()._process_provider_details(response)
        is_ollama = response.system_fingerprint == "fp_ollama"
        return (details or {}) | {"server": "ollama"} if is_ollama else details

    def validate_completion(self, response: Any) -> Any:
        """Fills in what such servers leave out of a tool call."""
        for choice in response.choices or []:
            if getattr(choice, "error", None):
                choice.finish_reason = "error"
            for call in getattr(choice.message, "tool_calls", None) or []:
                if function := getattr(call, "function", None):
                    call.id, call.type = str(call.id or ""), "function"
                    if not isinstance(function.arguments, str):
                        function.arguments = json.dumps(function.arguments or {})
        return super().validate_completion(response)


class _Completions(AsyncCompletions):
    """Halves the CPU of a call: the SDK would walk the whole transcript, to change nothing.

    The SDK still makes the first request, whose address and headers are used again. It also still
    handles every outcome but a well-formed reply.
    """

    def __init__(self, client: openai.AsyncOpenAI, http: httpx2.AsyncClient) -> None:
        super().__init__(client)
        self._http = http
        self._first: dict[str, tuple[httpx2.URL, httpx2.Headers, dict[str, Any]]] = {}

    async def create(self, **given: Any) -> Any:
        exchange = http_clients.exchange.get()
        fields = dict(given)
        options = repr([fields.pop("timeout"), fields.pop("extra_headers")])
        if exchange.outcome or options not in self._first:
            reply, sent = await super().create(**given), exchange.request
            assert sent
            headers = sent.headers.copy()
            del headers["content-length"]
            if "cookie" not in map(str.lower, given["extra_headers"]):
                headers.pop("cookie", None)
            self._first[options] = sent.url, headers, sent.extensions
            return reply

        url, headers, extensions = self._first[options]
        fields |= fields.pop("extra_body") or {}
        body = {name: value for name, value in fields.items() if not isinstance(value, openai.Omit)}
        content = pydantic_core.to_json(body)
        request = httpx2.Request(
            "POST", url, headers=headers, content=content, extensions=extensions
        )
        if self._http.cookies:
            self._http.cookies.set_cookie_header(request)
        try:
            exchange.outcome = response = await self._http.send(request)
        except Exception as error:
            exchange.outcome = error
        else:
            with contextlib.suppress(pydantic_core.ValidationError):
                if response.is_success:
                    return ChatCompletion.model_validate_json(response.content)
        return await super().create(**given)
