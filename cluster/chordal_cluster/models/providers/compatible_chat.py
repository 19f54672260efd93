"""OpenAI's chat format, as other makers' servers speak it."""

import json
import re
from collections import deque
from typing import Any

import openai
import pydantic_core
from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile


class CompatibleChatModel(OpenAIChatModel):
    def __init__(self, name: str, provider: Any, own_server: bool) -> None:
        # The library would drop a <think> that is never closed, and leave the thoughts as text.
        profile = OpenAIModelProfile(
            thinking_tags=("<assistant_thinking>", "</assistant_thinking>")
        )
        if own_server and not re.match(r"gpt-|o\d", name):
            # Some servers ignore max_completion_tokens, and the budget rests on the output cap.
            profile["openai_chat_supports_max_completion_tokens"] = False
        super().__init__(name, provider=provider, profile=profile)
        provider.client.chat.completions.create = self._create
        self._prepared: deque[tuple[Any, Any]] = deque(maxlen=16)

    async def _create(self, timeout: Any, extra_headers: Any, extra_body: Any, **given: Any) -> Any:
        """By the SDK's `post`. Its `create` walks the whole transcript, and changes nothing."""
        fields = given | (extra_body or {})
        body = {name: value for name, value in fields.items() if not isinstance(value, openai.Omit)}
        server = str(self.client.base_url).removesuffix("/")  # The SDK is slow to join a path.
        reply = await self.client.post(
            f"{server}/chat/completions",
            content=pydantic_core.to_json(body),
            cast_to=object,
            options={
                "timeout": timeout,
                "headers": extra_headers,
                "security": {"bearer_auth": True},
                "idempotency_key": "",  # It would make one for each call, and never send it.
            },
        )
        try:
            return LenientChatCompletion.model_validate(reply)
        except pydantic_core.ValidationError:  # It may yet be mended.
            return ChatCompletion.construct(**reply) if isinstance(reply, dict) else reply

    def prepare_request(self, model_settings: Any, model_request_parameters: Any) -> Any:
        """It rewrites every tool's schema, and all calls of a worker have the same tools."""
        given = model_settings, model_request_parameters
        for earlier, prepared in self._prepared:
            if earlier == given:
                return prepared
        self._prepared.appendleft((given, prepared := super().prepare_request(*given)))
        return prepared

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
        is_valid = isinstance(response, LenientChatCompletion)
        return response if is_valid else super().validate_completion(response)
