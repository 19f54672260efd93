"""A step that code has asked for, and has no outcome of yet."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.steps.tool_calls import Pending
from chordal_schemas.errors import CodeFailed
from chordal_worker_pool.durable.messages import Perform, Performed, Take
from chordal_worker_pool.durable.recorded import CANCELLED, RecordedStep


class WasCancelled(CodeFailed):
    value = CANCELLED


@dataclass(eq=False)
class OpenStep:
    take: Take
    reply: Future[Any] | None
    """To the code's last message, until that is answered."""
    is_in_effect: bool
    """To park would cut off an effect within which it is taken."""
    is_effect: bool = False
    recorded: RecordedStep | None = None
    outcomes_seen: int = 0
    """Of other steps, when it last found that it must wait."""
    waits_for: Pending | BaseException = None
    is_cancelled: bool = False
    has_ended_now: bool = False
    """In this run, and not in an earlier one."""
    client_error: Any = None
    """What its model's own client raised at the last try."""
    on_text: Callable[[str], None] = field(default=lambda _: None)
    performed: asyncio.Future[Performed] | None = None
    _resumed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def number(self) -> int:
        return self.recorded.step.number if self.recorded else 0

    async def until_resumed(self) -> None:
        self._resumed.clear()
        await self._resumed.wait()

    def resume(self) -> None:
        self.waits_for = None
        self._resumed.set()

    def answer(self, said: object) -> None:
        reply, self.reply = self.reply, None
        if reply:
            reply.set_result(said)

    async def perform(self, **order: Any) -> Performed:
        """Has the code run the step. Raises `WasCancelled` if it stops waiting for that."""
        self.performed = asyncio.get_running_loop().create_future()
        if self.is_cancelled:
            self.cancel()
        else:
            self.answer(Perform(self.number, **order))
        return await self.performed

    def cancel(self) -> None:
        self.is_cancelled = True
        self.resume()
        if self.performed and not self.performed.done():
            self.performed.set_exception(WasCancelled("It was cancelled."))
