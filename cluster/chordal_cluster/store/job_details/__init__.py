"""Reads parts of a job, for a page that must not take longer when the job is wide."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from chordal_cluster.store import rows
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef, Row
from chordal_schemas.errors import NotFoundError
from chordal_schemas.events import Event

PAGE = 1000


class SubtaskRow(NamedTuple):
    """As it is stored. What it lacks is empty."""

    number: int
    id: str
    worker: str
    state: str
    group: str
    item: str
    lineage: str
    needs: str
    instruction: str
    """Only its start, and none for an item."""
    error: str
    input: str
    output: str
    is_large: bool
    """Its output is left out."""
    is_notable: bool
    """It bears on the job's warnings, or keeps the job from having an estimate."""
    started_at: str
    finished_at: str
    calls: int
    unpriced: int
    tokens: int
    nano: int


class SubtaskLinks(NamedTuple):
    """All that decides where a subtask's changes to files are merged."""

    number: int
    id: str
    round: int
    state: str
    needs: Sequence[int]
    lineage: Sequence[int]
    changes: str


@dataclass(frozen=True)
class Changes:
    subtasks: set[str]
    has_round: bool
    """A round has begun, or begun again, so any subtask may have changed."""
    last_event: str
    waiting: int
    """How much of the job's work waits now."""


@dataclass(frozen=True)
class Message:
    """What a person told a job."""

    at: datetime
    text: str
    by: str | None
    subtask: str | None
    read_at: datetime | None
    was_passed_on: bool
    """Its subtask could not read it, so it went to the supervisor."""
    is_users: bool


@dataclass(frozen=True)
class JobDetails:
    connection: Connection
    job: JobRef

    async def rows(self, numbers: Sequence[int]) -> tuple[list[SubtaskRow], str]:
        """The first few of these, and an id that is before all the events that follow."""
        asked: Row = self.job.arguments | {"numbers": list(numbers[:PAGE])}
        page = await self.connection.run("job_details/read_rows", **asked)
        if numbers and not page["rows"]:
            raise NotFoundError(f"Job {self.job.id} has been deleted.")
        return [*map(SubtaskRow._make, page["rows"])], f"{page['now'] - 1}-{2**63}"

    async def links(self) -> list[SubtaskLinks]:
        found = await self.connection.scan("job_details/read_links", **self.job.arguments)
        return [
            SubtaskLinks._make((*own, numbers_in(needs), rows.loads(lineage or None, ()), changes))
            for *own, needs, lineage, changes in found
        ]

    async def changes(self, after: str) -> Changes:
        changed = set[str]()
        while True:
            asked: Row = self.job.arguments | {"after": after}
            page = await self.connection.run("job_details/read_changes", **asked)
            changed, after = changed | set(page["changed"]), page["last"]
            if page["has_round"] or not page["has_more"]:
                return Changes(changed, page["has_round"], after, page["waiting"])

    async def events(
        self,
        kinds: Collection[str] = (),
        subtask: str | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> list[Event]:
        """Those of these kinds, or about this subtask. The times are in milliseconds."""
        asked: Row = self.job.arguments | {"kinds": dict.fromkeys(kinds, True) or None}
        asked |= {"subtask": subtask, "since": str(since or "-"), "last": str(until or "+")}
        found = await self.connection.scan("job_details/find_events", **asked)
        return [rows.event(*each) for each in found]

    async def messages(self) -> list[Message]:
        found = []
        for each in await self.connection.run("job_details/read_messages", **self.job.arguments):
            sent, read_at = json.loads(each["sent"]), rows.moment(each.get("read_at"))
            said = rows.moment(sent["at"]), sent["text"], sent.get("by"), sent.get("subtask")
            found.append(Message(*said, read_at, "was_passed_on" in each, "is_users" in each))
        return found


def numbers_in(needs: str) -> Sequence[int]:
    return [number for _, number in json.loads(needs)] if needs else ()
