"""A team's notices: those that are due, how each try ended, and those that fail."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from chordal_cluster import fingerprint
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.team.spec import TeamSpec

LATELY_DAYS = 7


@dataclass(frozen=True)
class Notice:
    name: str
    job: str
    id: str
    """That of its event."""
    event: str
    failures: int
    is_unwanted: bool
    """The receiver has said that it is gone."""
    quiet_ms: int = 0
    """For how long it has asked to be left alone."""
    more: str = "{}"
    """Fields of its event that the job's own readers do not get."""
    reached: str = ""
    """The receivers that an earlier try told, with spaces between."""


@dataclass(frozen=True)
class Failure:
    error: str
    retry_seconds: float | None
    """Null to give up."""
    quiet_seconds: float = 0
    """For how long the receiver is sent no other notice either."""
    is_gone: bool = False


@dataclass(frozen=True)
class Undelivered:
    """A number of notices, with the job and the error of the latest."""

    count: int
    job: str | None = None
    error: str = ""


@dataclass(frozen=True)
class NoticeFailures:
    failing: Undelivered
    dead: Undelivered
    """Given up on in the last `LATELY_DAYS`."""
    is_gone: bool


class Notices:
    def __init__(self, connection: Connection, team: str, spec: TeamSpec) -> None:
        notify = self._notify = spec.notify
        receiver = fingerprint.digest(notify.url) if notify and notify.url else None
        self._has_others = bool(notify and (notify.to or notify.function))
        self._run = functools.partial(connection.run, team=team, receiver=receiver)

    async def set_wanted(self) -> None:
        """So that `notify` also hears of jobs whose submitter's team file did not have it."""
        await self._run("notices/set_wanted", wanted=self._notify is not None)

    async def take(self, busy: Sequence[str], room: int) -> list[Notice]:
        """`busy` are those still being delivered."""
        due = await self._run("notices/take", busy=busy, room=room, has_others=self._has_others)
        return [Notice(**row) for row in due]

    async def delivered(self, notice: Notice) -> None:
        await self._run("notices/end", notice=notice.name)

    async def failed(self, notice: Notice, failure: Failure, reached: Sequence[str]) -> None:
        how = vars(failure) | {"notice": notice.name, "failures": notice.failures}
        how["reached"] = " ".join(reached) or None
        how["retry_ms"] = failure.retry_seconds and math.ceil(failure.retry_seconds * 1000)
        how["quiet_ms"] = math.ceil(failure.quiet_seconds * 1000) or None
        await self._run("notices/end", None, **how)

    async def failures(self) -> NoticeFailures:
        row = await self._run("notices/failures", lately_ms=LATELY_DAYS * 86_400_000)
        failing, dead = Undelivered(**row["failing"]), Undelivered(**row["dead"])
        return NoticeFailures(failing, dead, row["is_gone"])
