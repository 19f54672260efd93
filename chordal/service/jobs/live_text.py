"""A job's events, with its agents' replies and its answer as they are written."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import wait
from chordal_schemas.events import Event, Text, TextReset
from chordal_schemas.text import as_text

MOST_COMPLETED = 500
"""In a wider job, a listener gets only the pieces that it was there for."""


@dataclass
class _Reply:
    place: list[int]
    """The attempt, and the position in the journal."""
    try_id: str
    text: str = ""


class Pieces:
    """Turns what workers publish, which may repeat or have gaps, into each piece once."""

    def __init__(self, after: str | None = None) -> None:
        self.after = after or "0-0"
        self._begun: set[str | None] | None = set() if after else None
        """For a listener that has reconnected, and may still have a part of each reply."""
        self._replies: dict[str | None, _Reply] = {}
        self._ended: set[str | None] = set()

    def published(self, piece: dict[str, Any]) -> Iterator[Event]:
        subtask, new = piece["subtask"], _Reply(piece["reply"], piece["try"])
        old = self._replies.setdefault(subtask, new)
        if subtask in self._ended or new.place < old.place:
            return
        if old.try_id != new.try_id:
            is_next_step = subtask and new.place > old.place and new.place[0] == old.place[0]
            self._replies[subtask] = new
            yield from self._reset(subtask) if old.text and not is_next_step else ()
        reply = self._replies[subtask]
        if piece["at"] <= len(reply.text):
            yield from self._grow(subtask, reply, reply.text[: piece["at"]] + piece["text"])

    def ended(self, subtask: str | None, whole: str) -> Iterator[Event]:
        """What is stored has the last word."""
        reply = self._replies.pop(subtask, None) or _Reply([], "")
        if subtask not in self._ended:
            self._ended.add(subtask)
            if reply.text.startswith(whole) and reply.text != whole:
                reply.text = ""
                yield from self._reset(subtask)
            yield from self._grow(subtask, reply, whole)

    def _grow(self, subtask: str | None, reply: _Reply, whole: str) -> Iterator[Event]:
        if reply.text.startswith(whole):
            return
        if self._begun is not None and subtask not in self._begun:
            self._begun.add(subtask)
            yield from self._reset(subtask)
        if not whole.startswith(reply.text):
            reply.text = ""
            yield from self._reset(subtask)
        more, reply.text = whole[len(reply.text) :], whole
        yield Text(id=self.after, at=datetime.now(UTC), kind="text", subtask=subtask, text=more)

    def _reset(self, subtask: str | None) -> Iterator[Event]:
        yield TextReset(id=self.after, at=datetime.now(UTC), kind="text_reset", subtask=subtask)


async def stream(
    cluster: ClusterHandle, name: str, after: str | None, timeout: float | None
) -> AsyncGenerator[Event]:
    job, store, pieces = await cluster.find(name), await cluster.jobs(), Pieces(after)
    results: dict[str | None, str] = {}
    is_wide = False

    async def result_of(subtask: str | None) -> str | None:
        nonlocal is_wide
        if subtask not in results and not (is_wide and subtask):
            found = (await store.load(job, subtasks=subtask is not None)).shown
            is_wide = len(found.subtasks) > MOST_COMPLETED
            for each in (each for each in found.subtasks if each.state == "done"):
                is_reply = each.usage.requests and not each.job
                results[each.id] = as_text(each.output) if is_reply else ""
            has_answer = found.state == "done" or found.answer is not None
            results.update({None: as_text(found.answer)} if has_answer else {})
        return results.get(subtask)

    stored = wait.stream(cluster, job.id, after, timeout)
    with store.connection.subscriptions.on((await store.progress(job)).on_text) as subscription:
        await subscription.wait_for_message(0.2)
        following = asyncio.ensure_future(anext(stored, None))
        following.add_done_callback(lambda _: subscription.set())
        try:
            while True:
                while subscription.messages:
                    for piece in pieces.published(json.loads(subscription.messages.popleft())):
                        yield piece
                if not following.done():
                    await subscription.wait_for_message(60)
                    continue
                if (event := following.result()) is None:
                    return
                subtask = getattr(event, "subtask", None)
                is_end = event.kind in ("subtask_done", "job_done", "job_failed")
                if is_end and (whole := await result_of(subtask)):
                    for piece in pieces.ended(subtask, whole):
                        yield piece
                pieces.after = event.id
                yield event
                following = asyncio.ensure_future(anext(stored, None))
                following.add_done_callback(lambda _: subscription.set())
        finally:
            following.cancel()
            with contextlib.suppress(asyncio.CancelledError, Exception):
                await following
            await stored.aclose()
