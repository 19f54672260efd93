"""What the frameworks' model steps share: the call by their own client, and its journaled reply."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from chordal_cluster.models.providers.streamed_calls import ABOUT_STREAMS
from chordal_cluster.team import team_code
from chordal_schemas.journal import Reply, Result
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import Performed
from chordal_worker_pool.kinds.framework.http_requests import Exchange, exchange

CUT_OFF = re.compile(r"finish_reason='length'|max_output_tokens|LengthFinishReason")
SERVER_STATE = ("previous_response_id", "conversation_id")
"""With one of these, a provider adds to the prompt what it has stored."""
NO_PARAMETERS = {"type": "object", "properties": {}}
NOT_CONNECTED = ("ConnectError", "ConnectTimeout", "PoolTimeout")
ON_THE_WAY = re.compile("Connect|Timeout|Transport|Network|Protocol|Stream")
"""In the names of the errors of other transports."""


class OwnCall:
    """Streams if somebody listens and the server is able to. Use it as:

    for stream in (call := OwnCall(now)).tries():
        with call.sending():
            call.answered(...)
    return call.outcome
    """

    outcome: Performed

    def __init__(self, now: Performing, own_cap: int | None) -> None:
        self._now, self._exchange = now, Exchange(now.order.timeout)
        self.cap = now.order.max_output_tokens
        self._cap_is_ours = self.cap not in (None, own_cap)

    def tries(self) -> Iterator[bool]:
        if self._now.order.stream:
            yield True
            response = self._exchange.response
            is_refusal = response is not None and response.is_client_error
            if is_refusal and ABOUT_STREAMS.search(response.text):
                self._exchange = Exchange(self._now.order.timeout)
            elif not self._exchange.is_held:
                return
        yield False

    @contextlib.contextmanager
    def sending(self) -> Iterator[None]:
        token = exchange.set(self._exchange)
        try:
            yield
        except Exception as error:
            self.outcome = self._failed(error)
        finally:
            exchange.reset(token)

    def answered(self, response: ai.ModelResponse, native: Any = None) -> None:
        if self.cap and response.finish_reason is None and response.usage.output_tokens >= self.cap:
            response.finish_reason = "length"
        response.finish_reason = response.finish_reason or "stop"
        self.outcome = self._now.done(response=response, value={"native": native})

    def _failed(self, error: Exception) -> Performed:
        response, lost = self._exchange.response, self._exchange.error
        text = team_code.describe(error, self._now.client.folder)
        said: dict[str, Any] = {"status": getattr(error, "status_code", None), "headers": {}}
        said["body"] = getattr(error, "body", None) or text
        if response is not None and response.is_error:
            said = {
                "status": response.status_code,
                "headers": dict(response.headers),
                "body": response.text,
            }
            with contextlib.suppress(ValueError):
                said["body"] = response.json()
        elif response is not None and self._cap_is_ours and CUT_OFF.search(text):
            usage = RequestUsage(output_tokens=self.cap or 0)
            return self._now.done(
                response=ai.ModelResponse([], usage=usage, finish_reason="length")
            )
        is_whole = response is not None and "json" in response.headers.get("content-type", "")
        said["was_tried"] = bool(
            lost or response is not None or ON_THE_WAY.search(type(error).__name__)
        )
        said["has_arrived"] = type(lost).__name__ not in NOT_CONNECTED
        said["is_refused"] = is_whole and not (lost or response.is_error)
        return self._now.done(
            failed=True, text=text, value=json.loads(json.dumps(said, default=str))
        )


def is_sending() -> bool:
    """One model may wrap another. The outer one is the step."""
    return exchange.get() is not None


def response_of(said: Reply | Result, model: str) -> ai.ModelResponse:
    """Raises the same whether the call has failed just now, or did so in an earlier run."""
    if isinstance(said, Result):
        raise ModelAPIError(model, said.text)
    message = said.message | {"usage": said.usage}
    [response] = ai.ModelMessagesTypeAdapter.validate_json(json.dumps([message]))
    assert isinstance(response, ai.ModelResponse)
    return response


def grouped(parts: list[Any]) -> list[ai.ModelMessage]:
    """Pydantic AI's parts, in order, as its requests and responses."""
    messages: list[Any] = []
    for part in parts:
        is_models = isinstance(part, ai.TextPart | ai.ToolCallPart | ai.ThinkingPart)
        kind = ai.ModelResponse if is_models else ai.ModelRequest
        if not (messages and isinstance(messages[-1], kind)):
            messages.append(kind([]))
        messages[-1].parts.append(part)
    return messages


def opaque(item: object) -> ai.ThinkingPart:
    """What only its provider understands. It is counted, and no hook changes it."""
    return ai.ThinkingPart("", signature=json.dumps(item, default=str))


def item_in(part: Any) -> Any:
    """Null unless it is `opaque`."""
    is_opaque = isinstance(part, ai.ThinkingPart) and not (part.content or part.provider_name)
    return json.loads(part.signature or "null") if is_opaque else None


def attachment(url: str) -> ai.UserContent:
    return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)


def joined(pieces: list[Any]) -> Any:
    return "\n".join(pieces) if all(isinstance(each, str) for each in pieces) else pieces


def url_of(content: Any) -> str:
    if isinstance(content, ai.BinaryContent):
        return f"data:{content.media_type};base64,{base64.b64encode(content.data).decode()}"
    return str(content.url)


def tool_call(name: str, written: str, id: str) -> ai.ToolCallPart:
    with contextlib.suppress(ValueError):
        if isinstance(arguments := json.loads(written or "{}"), dict):
            return ai.ToolCallPart(name, arguments, id)
    return ai.ToolCallPart(name, written, id)


def parameters(
    tools: list[ToolDefinition], schema: dict[str, Any] | None
) -> ModelRequestParameters:
    """Should Chordal make the call, it asks for the `schema` in the prompt, as any model allows."""
    if schema is None:
        return ModelRequestParameters(function_tools=tools)
    wanted = OutputObjectDefinition(json_schema=schema)
    return ModelRequestParameters(
        function_tools=tools, output_mode="prompted", output_object=wanted
    )


def tool_choice(choice: Any) -> dict[str, Any]:
    """As Pydantic AI's setting, from the ways in which OpenAI and Anthropic write it."""
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    if not isinstance(choice, str) or choice == "auto":
        return {}
    return {
        "tool_choice": {"any": "required", "required": "required", "none": "none"}.get(
            choice, [choice]
        )
    }
