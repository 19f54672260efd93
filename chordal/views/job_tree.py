"""Reads all that a report tells of: a job, its sub-teams' jobs, and what each of them did."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from chordal.views import transcript
from chordal.views.transcript import Line
from chordal_cluster.store import rows
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef, StoredJob, StoredSubtask
from chordal_schemas.job import Event, Job, Request, Subtask
from chordal_schemas.text import excerpt

AT_ONCE = 100
# The page's text is shared out between its subtasks, so that a wide job still opens quickly.
CHARACTERS = 1_500_000
SHORTEST_EXCERPT = 400
LONGEST_EXCERPT = 40_000


@dataclass(eq=False)
class Piece:
    """A subtask."""

    stored: StoredSubtask
    anchor: str
    queue: str
    input: str = ""
    output: str = ""
    transcript: list[Line] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    child: "Part | None" = None

    @property
    def shown(self) -> Subtask:
        return self.stored.shown


@dataclass(eq=False)
class Part:
    """One team's job."""

    stored: StoredJob
    events: list[Event]
    pieces: list[Piece]
    transcript: list[Line] = field(default_factory=list)

    @property
    def job(self) -> Job:
        return self.stored.shown

    def tree(self) -> Iterator["Part"]:
        yield self
        for piece in self.pieces:
            if piece.child:
                yield from piece.child.tree()


@dataclass(frozen=True)
class Asked:
    request: Request
    asker: str
    """The job, which may be a sub-team's."""
    closed_at: datetime | None
    said: str


@dataclass(frozen=True)
class Account:
    top: Part
    requests: list[Asked]
    now: datetime
    excerpt_size: int

    @property
    def end(self) -> datetime:
        return self.top.job.finished_at or self.now


async def read(jobs: Jobs, job: JobRef) -> Account:
    top = await _part(jobs, job)
    parts = list(top.tree())
    works = [(part, piece) for part in parts for piece in (None, *part.pieces)]
    size = max(SHORTEST_EXCERPT, min(CHARACTERS // len(works), LONGEST_EXCERPT))
    for start in range(0, len(works), AT_ONCE):
        batch = works[start : start + AT_ONCE]
        await asyncio.gather(*(_fill(jobs, part, piece, size) for part, piece in batch))
    # The supervisor's own reasoning is worth its room, however wide the job is.
    await _fill(jobs, top, None, LONGEST_EXCERPT)

    root = top.stored.root
    found = await jobs.connection.run("monitoring/requests", team=root.team, job=root.id)
    # Answers are recorded among the root job's events.
    events = top.events if root == job else await jobs.events(root)
    said = {fact(each, "request"): fact(each, "text") for each in events if fact(each, "text")}
    askers = {part.job.id for part in parts}
    requests = [
        Asked(
            rows.request(row),
            row["asker"],
            rows.moment(row.get("closed_at")),
            said.get(row["id"], ""),
        )
        for row in sorted(found["requests"], key=lambda row: int(row["created_at"]))
        if row["asker"] in askers
    ]
    return Account(top, requests, rows.moment(found["now"]), size)


def fact(event: Event, name: str) -> Any:
    return (event.model_extra or {}).get(name)


async def _part(jobs: Jobs, job: JobRef) -> Part:
    stored = await jobs.load(job)
    pieces = {
        each.shown.id: Piece(each, f"s-{job.id}-{each.number}", f"{job.team}.{each.shown.worker}")
        for each in stored.subtasks
    }
    events = await jobs.events(job)
    for event in events:
        # A sub-team's requests are among these too, under the ids of its own subtasks.
        if not event.kind.startswith("request_") and fact(event, "subtask") in pieces:
            pieces[fact(event, "subtask")].events.append(event)
    for piece in pieces.values():
        if piece.stored.child:
            piece.child = await _part(jobs, piece.stored.child)
    return Part(stored, events, list(pieces.values()))


async def _fill(jobs: Jobs, part: Part, piece: Piece | None, size: int) -> None:
    job, number = part.stored.ref, piece.stored.number if piece else 0
    trail = await jobs.connection.run(
        "monitoring/transcript", team=job.team, job=job.id, number=number
    )
    (piece or part).transcript = transcript.read(trail["journal"], size)
    if piece:
        piece.input = excerpt(transcript.pretty(rows.loads(trail.get("input"))), size)
        piece.output = excerpt(transcript.pretty(piece.shown.output), size)
