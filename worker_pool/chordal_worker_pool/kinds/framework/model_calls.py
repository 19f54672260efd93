"""What the frameworks' model steps share: the call by their own client, and its journaled reply."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.usage import RequestUsage

from chordal_cluster.models.providers.streamed_calls import ABOUT_STREAMS
from chordal_cluster.team import team_code
from chordal_schemas.errors import StepError
from chordal_schemas.journal import Reply, Result
from chordal_worker_pool.durable import errors
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import Performed
from chordal_worker_pool.kinds.framework.http_requests import Exchange, exchange
from chordal_worker_pool.kinds.framework.run import active

CUT_OFF = re.compile(r"finish_reason='length'|max_output_tokens|LengthFinishReason")
SERVER_STATE = ("previous_response_id", "conversation_id")
"""With one of these, a provider adds to the prompt what it has stored."""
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
        said["error"] = errors.as_value(error)
        return self._now.done(
            failed=True, text=text, value=json.loads(json.dumps(said, default=str))
        )


def is_sending() -> bool:
    """One model may wrap another. The outer one is the step."""
    return exchange.get() is not None


def response_of(said: Reply | Result, model: str) -> ai.ModelResponse:
    """Raises the same whether the call has failed just now, or did so in an earlier run."""
    if isinstance(said, Result):
        active().raise_for_step(_error_of(said, model))
    message = said.message | {"usage": said.usage}
    [response] = ai.ModelMessagesTypeAdapter.validate_json(json.dumps([message]))
    assert isinstance(response, ai.ModelResponse)
    return response


def _error_of(said: Result, model: str) -> Exception:
    """Of the class that its own client raised, which its `except` or its fallback may name."""
    if own := (said.value or {}).get("error"):
        fields = own["fields"] | {"args": [said.text], "message": said.text}
        error = errors.rebuilt(said.model_copy(update={"value": own | {"fields": fields}}))
        if said.text in str(error) and not isinstance(error, StepError):
            return error
    return ModelAPIError(model, said.text)


def tokens_of(response: ai.ModelResponse) -> dict[str, Any]:
    names = "input_tokens", "output_tokens", "total_tokens"
    return {name: getattr(response.usage, name) for name in names}


def uncountable(hosted_tools: list[str], settings: list[str]) -> str:
    """The first of those things in a call that leave its cost without a bound."""
    if hosted_tools:
        return f"its provider's own tool {hosted_tools[0]}"
    return f"a call with `{settings[0]}`" if settings else ""
