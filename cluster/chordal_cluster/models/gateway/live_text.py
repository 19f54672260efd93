"""Publishes a reply as it is written. This is not state, and nothing waits for it."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterator

import pydantic_core
import redis
from pydantic_ai.messages import ModelResponse

from chordal_cluster import secrets
from chordal_cluster.models.providers.stream_assembly import OnProgress
from chordal_cluster.store import ids
from chordal_cluster.store.journal import Journal
from chordal_schemas.text import valid_text

GAP = 0.015
WHOLE_EVERY = 0.5
"""Seconds. The whole text goes out again, for a listener that came late or missed a piece."""


@contextlib.contextmanager
def published(journal: Journal, channel: str) -> Iterator[OnProgress]:
    """Gives a function to call whenever the response has grown, with the way to get it."""
    publisher = _Publisher(journal, channel)
    task = asyncio.create_task(publisher.run())
    try:
        yield publisher.grown
    finally:
        publisher.ended = True
        publisher.changed.set()
        _running.add(task)
        task.add_done_callback(_running.discard)


_running: set[asyncio.Task[None]] = set()


class _Publisher:
    def __init__(self, journal: Journal, channel: str) -> None:
        self._lease, self._channel = journal.lease, channel
        self._about = {
            "subtask": journal.lease.message.subtask,
            "reply": [journal.attempt, len(journal)],
            "try": ids.fresh(),
        }
        self._response: Callable[[], ModelResponse] | None = None
        self.changed = asyncio.Event()
        self.ended = False

    def grown(self, response: Callable[[], ModelResponse]) -> None:
        self._response = response
        self.changed.set()

    async def run(self) -> None:
        sent, clock = "", asyncio.get_running_loop().time
        whole_at = 0.0
        while True:
            self.changed.clear()
            ended, text = self.ended, self._text()
            at = len(sent) if text.startswith(sent) and clock() < whole_at else 0
            whole_at = whole_at if at else clock() + WHOLE_EVERY
            if text[at:] or not at:
                piece = json.dumps(self._about | {"at": at, "text": text[at:]})
                with contextlib.suppress(redis.RedisError, OSError):
                    await self._lease.connection.redis.publish(self._channel, piece)
            sent = text
            if ended:
                return
            await asyncio.sleep(GAP)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), WHOLE_EVERY)

    def _text(self) -> str:
        if self._response is None:
            return ""
        response = self._response()
        text = (response.text or "") if self._about["subtask"] else _answer_in(response)
        if "</think>" in text:
            text = text.partition("</think>")[2].lstrip()
        # Reasoning, or a tool call that is written as text.
        if text.lstrip().startswith(("<think", "<tool", "[TOOL", '{"name"')) or text.strip() == "<":
            return ""
        return secrets.without_start_of_secret(secrets.hide(valid_text(text)))


def _answer_in(response: ModelResponse) -> str:
    """Of a supervisor's reply, only the `answer` of its `finish` is for a reader."""
    call = next((each for each in response.tool_calls if each.tool_name == "finish"), None)
    data = call.args if call else response.text
    with contextlib.suppress(ValueError):
        if isinstance(data, str):
            data = pydantic_core.from_json(data, allow_partial="trailing-strings")
    if isinstance(data, dict) and not call:
        data = data.get("arguments") if data.get("name") == "finish" else None
    answer = data.get("answer") if isinstance(data, dict) else None
    return answer if isinstance(answer, str) else ""
