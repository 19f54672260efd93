"""Reads all that a report tells of: a job, its sub-teams' jobs, and what each of them did."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from chordal.views import transcript
from chordal.views.transcript import Line
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.requests import of_job
from chordal_cluster.store.rows import JobRef, StoredJob, StoredSubtask
from chordal_schemas.events import Event, RequestClosed, RequestOpened
from chordal_schemas.job import Job, Request, Subtask
from chordal_schemas.text import excerpt

AT_ONCE = 100
# The page's text is shared out between its subtasks, so that a wide job still opens quickly.
CHARACTERS = 1_500_000
SHORTEST_EXCERPT = 400
LONGEST_EXCERPT = 40_000


@dataclass(eq=False)
class SubtaskView:
    stored: StoredSubtask
    anchor: str
    queue: str
    job: str
    input: str = ""
    output: str = ""
    transcript: list[Line] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    child: "JobView | None" = None

    @property
    def shown(self) -> Subtask:
        return self.stored.shown


@dataclass(eq=False)
class JobView:
    """One team's job."""

    stored: StoredJob
    events: list[Event]
    subtasks: list[SubtaskView]
    transcript: list[Line] = field(default_factory=list)

    @property
    def job(self) -> Job:
        return self.stored.shown

    def tree(self) -> Iterator["JobView"]:
        yield self
        for subtask in self.subtasks:
            if subtask.child:
                yield from subtask.child.tree()


@dataclass(frozen=True)
class RequestView:
    request: Request
    asker: str
    """The job, which may be a sub-team's."""
    closed_at: datetime | None
    said: str


@dataclass(frozen=True)
class JobTree:
    top: JobView
    requests: list[RequestView]
    now: datetime
    excerpt_size: int

    @property
    def end(self) -> datetime:
        return self.top.job.finished_at or self.now


def outline(stored: StoredJob) -> JobTree:
    """Just the job and its subtasks, with no events, transcripts or sub-teams."""
    top = JobView(stored, [], _subtasks(stored))
    return JobTree(top, [], datetime.now(UTC), LONGEST_EXCERPT)


async def in_part(jobs: Jobs, stored: StoredJob, number: int, events: list[Event]) -> JobTree:
    """An outline, with the transcript and these events of one subtask, or of the supervisor."""
    tree = outline(stored)
    subtask = next((each for each in tree.top.subtasks if each.stored.number == number), None)
    (subtask or tree.top).events = events
    await _fill(jobs, tree.top, subtask, LONGEST_EXCERPT)
    return tree


async def read(jobs: Jobs, job: JobRef, texts: bool = True) -> JobTree:
    """`texts` are the subtasks' inputs, outputs and transcripts."""
    top = await _part(jobs, job, outputs=texts)
    parts = list(top.tree())
    works = [(part, subtask) for part in parts for subtask in (None, *part.subtasks) if texts]
    size = max(SHORTEST_EXCERPT, min(CHARACTERS // (len(works) or 1), LONGEST_EXCERPT))
    for start in range(0, len(works), AT_ONCE):
        batch = works[start : start + AT_ONCE]
        await asyncio.gather(*(_fill(jobs, part, subtask, size) for part, subtask in batch))
    # The supervisor's own reasoning is worth its room, however wide the job is.
    await _fill(jobs, top, None, LONGEST_EXCERPT)

    root = top.stored.root
    found, now = await of_job(jobs.connection, root)
    # Answers are recorded among the root job's events.
    events = top.events if root == job else await jobs.events(root)
    said = {each.request: each.text or "" for each in events if isinstance(each, RequestClosed)}
    askers = {part.job.id for part in parts}
    requests = [
        RequestView(each.shown, each.asker, each.closed_at, said.get(each.shown.id, ""))
        for each in found
        if each.asker in askers
    ]
    return JobTree(top, requests, now, size)


def _subtasks(stored: StoredJob) -> list[SubtaskView]:
    job = stored.ref
    return [
        SubtaskView(each, f"s-{job.id}-{each.number}", f"{job.team}.{each.shown.worker}", job.id)
        for each in stored.subtasks
    ]


async def _part(jobs: Jobs, job: JobRef, outputs: bool) -> JobView:
    stored = await jobs.load(job, outputs=outputs)
    subtasks = {each.shown.id: each for each in _subtasks(stored)}
    events = await jobs.events(job)
    for event in events:
        # A sub-team's requests are among these too, under the ids of its own subtasks.
        about = event.model_extra.get("subtask")
        if not isinstance(event, RequestOpened | RequestClosed) and about in subtasks:
            subtasks[about].events.append(event)
    for subtask in subtasks.values():
        if subtask.stored.child:
            subtask.child = await _part(jobs, subtask.stored.child, outputs)
    return JobView(stored, events, list(subtasks.values()))


async def _fill(jobs: Jobs, part: JobView, subtask: SubtaskView | None, size: int) -> None:
    job, number = part.stored.ref, subtask.stored.number if subtask else 0
    journal, given, made = await jobs.transcript(job, number)
    (subtask or part).transcript = transcript.read(journal, size)
    if subtask:
        subtask.input = excerpt(transcript.pretty(given), size)
        subtask.output = excerpt(transcript.pretty(made), size)
