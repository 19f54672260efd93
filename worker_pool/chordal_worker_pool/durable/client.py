"""Takes a step, from the team's own thread or task. That is also where the step's code runs."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from chordal_cluster.team import callables, team_code
from chordal_schemas.journal import Result
from chordal_worker_pool.durable import errors
from chordal_worker_pool.durable.channel import Channel
from chordal_worker_pool.durable.messages import (
    AnyStep,
    Cancelled,
    Message,
    Perform,
    Performed,
    Stop,
    Take,
    Written,
)

_ids = itertools.count(1)
_parent: ContextVar[tuple[object, int]] = ContextVar("parent", default=(None, 0))
"""The client and the number of the step that is being performed."""


class Suspended(asyncio.CancelledError):
    """Unwinds code whose work is parked. It runs again from its top once the wait is over."""


@dataclass
class Performing:
    """What the code of a step is given."""

    client: "Client"
    id: int
    order: Perform
    error: Exception | None = None

    def done(self, **outcome: Any) -> Performed:
        return Performed(self.id, **outcome)

    def raised(self, error: Exception, had_no_effect: bool = False) -> Performed:
        self.error, text = error, team_code.describe(error, self.client.folder)
        is_known = had_no_effect or team_code.promises_no_effect(error)
        return self.done(
            failed=True, text=text, value=errors.as_value(error), had_no_effect=is_known
        )

    def wrote(self, text: str) -> None:
        self.client.channel.send(Written(self.id, text))


Body = Callable[[Performing], Any]
AsyncBody = Callable[[Performing], Awaitable[Any]]
"""Both return `Performed`, or raise."""


class Client:
    def __init__(self, channel: Channel, folder: Path) -> None:
        self.channel, self.folder = channel, folder
        self.branch: Callable[[], str] = str
        """Names the part of a graph that the caller is."""
        self._raised: set[tuple[type, str]] = set()

    def ask(self, message: Message) -> Any:
        return _unless_stopped(self.channel.send(message).result())

    async def ask_async(self, message: Message) -> Any:
        return _unless_stopped(await asyncio.wrap_future(self.channel.send(message)))

    def take(self, step: AnyStep, body: Body | None = None, branch: str | None = None) -> Any:
        """The step's `Result` or `Reply`. What its code raised, then or now, is raised."""
        said, last = self.ask(take := self._take(step, branch)), None
        while isinstance(said, Perform) and body:
            with self._performing(last := Performing(self, take.id, said)) as outcome:
                outcome.append(body(last))
            said = self.ask(outcome[0])
        return self.unless_failed(said, last)

    async def take_async(
        self, step: AnyStep, body: AsyncBody | None = None, branch: str | None = None
    ) -> Any:
        return self.unless_failed(*await self.outcome_of(step, body, branch))

    async def outcome_of(
        self, step: AnyStep, body: AsyncBody | None = None, branch: str | None = None
    ) -> tuple[Any, Performing | None]:
        """With its code's last run, if that was now."""
        await asyncio.sleep(0)  # The steps that the code has just cancelled say so first.
        take, last = self._take(step, branch), None
        try:
            said = await self.ask_async(take)
            while isinstance(said, Perform) and body:
                with self._performing(last := Performing(self, take.id, said)) as outcome:
                    outcome.append(await body(last))
                said = await self.ask_async(outcome[0])
        except asyncio.CancelledError:
            self.channel.send(Cancelled(take.id))
            raise
        return said, last

    @staticmethod
    def new_id() -> int:
        return next(_ids)

    def unless_failed(self, said: Any, last: Performing | None) -> Any:
        if isinstance(said, Result) and errors.RAISED in (said.value or {}):
            self.raise_for_step(last.error if last and last.error else errors.rebuilt(said))
        return said

    def raise_for_step(self, error: Exception) -> NoReturn:
        self._raised.add((type(error), str(error)))
        raise error

    def is_of_step(self, error: BaseException | None) -> bool:
        """By its text, since asyncio copies some errors on their way out of a thread."""
        return error is not None and (
            (type(error), str(error)) in self._raised or self.is_of_step(error.__context__)
        )

    def _take(self, step: AnyStep, branch: str | None = None) -> Take:
        owner, parent = _parent.get()
        return Take(self.new_id(), step, parent if owner is self else 0, branch or self.branch())

    @contextlib.contextmanager
    def _performing(self, performing: Performing) -> Iterator[list[Performed]]:
        outcome: list[Performed] = []
        token = _parent.set((self, performing.order.number))
        try:
            yield outcome
        except Exception as error:
            outcome.append(performing.raised(error))
        except BaseException:
            self.channel.send(Cancelled(performing.id))
            raise
        finally:
            _parent.reset(token)


def _unless_stopped(said: Any) -> Any:
    if not isinstance(said, Stop):
        return said
    # A function that has run the step as a task would otherwise take that for its end, and go on.
    if (main := callables.main_task.get()) and not main.done():
        main.get_loop().call_soon_threadsafe(lambda: main.cancelling() or main.cancel())
    raise Suspended
