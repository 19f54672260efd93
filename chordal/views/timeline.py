"""What ran when, and on which process, worked out from a job's events."""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from chordal.views.job_tree import JobTree, JobView, SubtaskView
from chordal_schemas.events import RoundBegan, SubtaskClaimed
from chordal_schemas.text import span

SUPERVISOR, PEOPLE = "Supervisor", "Waiting for a person"
ENDS = {
    "subtask_done": "done",
    "subtask_failed": "failed",
    "attempt_failed": "failed",
    "subtask_cancelled": "cancelled",
    "subtask_parked": "handed back",
    "subtask_delegated": "delegated",
    "crash": "crashed",
}
SETTLES = ("subtask_done", "subtask_failed", "subtask_skipped")
DECIDES = ("round_planned", "round_reopened", "job_done", "job_failed", "job_cancelled")
# An idle stretch is cut short if it is longer than this, and than all the rest together.
LONG_IDLE_SECONDS = 10
LABELLED_LANES = 16
ROW_PIXELS = 160


@dataclass
class Bar:
    row: str
    label: str
    start: datetime
    end: datetime
    outcome: str
    subtask: SubtaskView | None = None
    attempt: int = 0
    lane: int = 0
    left: float = 0
    width: float = 0

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


@dataclass(frozen=True)
class Row:
    name: str
    bars: list[Bar]
    lanes: int

    @property
    def lane_pixels(self) -> float:
        if self.lanes <= LABELLED_LANES:
            return 24 if self.lanes <= LABELLED_LANES / 2 else 19
        return round(max(ROW_PIXELS / self.lanes, 1), 2)


@dataclass(frozen=True)
class Timeline:
    """Positions are percentages of its width."""

    rows: list[Row]
    ticks: list[tuple[float, str]]
    cuts: list[tuple[float, float, str]]


def lay_out(job_tree: JobTree) -> Timeline:
    bars = [*_deciding(job_tree.top, job_tree), *_waits(job_tree)]
    for part in job_tree.top.tree():
        bars += (bar for subtask in part.subtasks for bar in _runs(part, subtask, job_tree))
    bars.sort(key=lambda bar: bar.start)
    scale = _Scale(job_tree.top.job.created_at, job_tree.end, bars)
    rows: dict[str, list[Bar]] = defaultdict(list)
    for bar in bars:
        bar.left = scale.place(bar.start)
        bar.width = round(scale.place(bar.end) - bar.left, 3)
        rows[bar.row].append(bar)
    order = sorted(rows, key=lambda name: (name != SUPERVISOR, name == PEOPLE))
    return Timeline([_packed(name, rows[name]) for name in order], scale.ticks(), scale.cuts)


def critical_path(part: JobView, now: datetime) -> list[SubtaskView]:
    """In each round: what ended last, what that waited for longest, and so on back."""

    def ended(subtask: SubtaskView) -> datetime:
        return subtask.shown.finished_at or now

    path: list[SubtaskView] = []
    for _, members in groupby(part.subtasks, lambda subtask: subtask.shown.round):
        ran = {subtask.stored.number: subtask for subtask in members if subtask.shown.started_at}
        chain: list[SubtaskView] = []
        choices = list(ran.values())
        while choices:
            chain.append(max(choices, key=ended))
            choices = [ran[number] for number in chain[-1].stored.needs if number in ran]
        for subtask in reversed(chain):
            path += [subtask, *(critical_path(subtask.child, now) if subtask.child else [])]
    return path


def _runs(part: JobView, subtask: SubtaskView, job_tree: JobTree) -> Iterator[Bar]:
    """A bar for each time that a process held the subtask."""
    requests = (each.request for each in job_tree.requests if each.asker == part.job.id)
    asked = [each.created_at for each in requests if each.subtask == subtask.shown.id]
    bars: list[Bar] = []
    for event in subtask.events:
        if isinstance(event, SubtaskClaimed):
            if bars and bars[-1].outcome == "running":
                bars[-1].end, bars[-1].outcome = event.at, "handed back"
            name, end = subtask.shown.id, job_tree.end
            bars.append(Bar(event.process, name, event.at, end, "running", subtask, event.attempt))
        elif event.kind in ENDS and bars and bars[-1].outcome == "running":
            bars[-1].end, bars[-1].outcome = event.at, ENDS[event.kind]
    for bar in bars:
        # Asking a person frees the slot, and has no event of the subtask's own.
        moments = [at for at in asked if bar.start <= at <= bar.end]
        if moments and bar.outcome in ("running", "handed back", "cancelled"):
            bar.end, bar.outcome = moments[0], "asked a person"
        yield bar


def _deciding(part: JobView, job_tree: JobTree) -> Iterator[Bar]:
    """From when the supervisor had something to decide until it had, less its waits for people."""
    waits = [e for e in job_tree.requests if e.asker == part.job.id and not e.request.subtask]
    spans: list[tuple[str, datetime, datetime]] = []
    label, unsettled = "plan", 0
    since: datetime | None = None
    for event in part.events:
        if event.kind in DECIDES:
            spans += [(label, since, event.at)] if since else []
            label, since = "review", None
            unsettled = event.subtasks if isinstance(event, RoundBegan) else 0
        elif event.kind in SETTLES:
            unsettled -= 1
            since = event.at if unsettled == 0 else None
        elif event.kind == "job_running" and unsettled == 0:
            since = since or event.at
    if since and part.job.state in ("running", "waiting"):
        spans.append((label, since, job_tree.end))
    for label, start, end in spans:
        for wait in waits:
            if start <= wait.request.created_at <= end:
                yield Bar(SUPERVISOR, label, start, wait.request.created_at, "asked a person")
                start = wait.closed_at or end
        if start < end:
            yield Bar(SUPERVISOR, label, start, end, "running" if end == job_tree.now else "done")


def _waits(job_tree: JobTree) -> Iterator[Bar]:
    for each in job_tree.requests:
        request = each.request
        label = f"{request.kind}: {request.tool}" if request.tool else request.kind
        outcome = request.verdict or ("withdrawn" if each.closed_at else "open")
        start, end = request.created_at, each.closed_at or job_tree.end
        yield Bar(PEOPLE, label, start, end, outcome.replace("_", " "))


def _packed(name: str, bars: list[Bar]) -> Row:
    """Gives each bar, in order of its start, the topmost lane that is free."""
    busy: list[tuple[datetime, int]] = []
    free: list[int] = []
    for bar in bars:
        while busy and busy[0][0] <= bar.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        bar.lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (bar.end, bar.lane))
    return Row(name, bars, len(busy) + len(free))


class _Scale:
    """Time across the page. A night's wait for an approval must not squeeze the work to nothing."""

    def __init__(self, start: datetime, end: datetime, bars: list[Bar]) -> None:
        self._start = start
        total = max((end - start).total_seconds(), 0.001)
        idle: list[tuple[float, float]] = []
        reached = 0.0
        for bar in bars:
            if bar.row != PEOPLE:
                idle.append((reached, self._seconds(bar.start)))
                reached = max(reached, self._seconds(bar.end))
        idle = [(a, b) for a, b in [*idle, (reached, total)] if a < b]
        busy = max(total - sum(b - a for a, b in idle), 0.001)
        long = [(a, b) for a, b in idle if b - a > max(busy, LONG_IDLE_SECONDS)]
        kept = max(total - sum(b - a for a, b in long), 0.001)
        cut_width = min(12, 40 / max(len(long), 1))
        rate = (100 - cut_width * len(long)) / kept

        self._times, self._places = [0.0], [0.0]
        self.cuts: list[tuple[float, float, str]] = []
        for a, b in long:
            left = self._places[-1] + (a - self._times[-1]) * rate
            self._times += [a, b]
            self._places += [left, left + cut_width]
            self.cuts.append((round(left, 3), round(cut_width, 3), span(b - a)))
        self._times.append(total)
        self._places.append(100)

    def _seconds(self, moment: datetime) -> float:
        return (moment - self._start).total_seconds()

    def place(self, moment: datetime) -> float:
        return round(_along(self._seconds(moment), self._times, self._places), 3)

    def ticks(self) -> list[tuple[float, str]]:
        hidden = [(left - 4, left + width + 4) for left, width, _ in self.cuts]
        places = [p for p in range(0, 101, 20) if not any(a < p < b for a, b in hidden)]
        return [(p, span(_along(p, self._places, self._times)) if p else "0") for p in places]


def _along(value: float, known: list[float], wanted: list[float]) -> float:
    """Interpolates between two rising lists."""
    value = min(max(value, known[0]), known[-1])
    high = min(bisect.bisect_right(known, value), len(known) - 1)
    share = (value - known[high - 1]) / ((known[high] - known[high - 1]) or 1)
    return wanted[high - 1] + share * (wanted[high] - wanted[high - 1])
