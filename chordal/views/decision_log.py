"""What was decided in a job, by its supervisor and by people, and what went wrong on the way."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from chordal.views.job_tree import JobTree, JobView, RequestView, SubtaskView
from chordal.views.transcript import Line
from chordal_schemas.events import (
    AttemptRetried,
    Crashed,
    Event,
    JobChanged,
    ModelCallLost,
    ReplySentBack,
    RoundBegan,
    SubtaskRouted,
    WorkEvent,
)
from chordal_schemas.text import as_text, clip, counted

INCIDENTS = {
    "attempt_failed": "Retry",
    "subtask_failed": "Failure",
    "crash": "Crash",
    "model_call_failed": "Model call failed",
    "model_call_lost": "Model call lost",
    "model_fallback": "Fallback model",
}
TITLES = {
    "job_done": "Finished",
    "job_failed": "The job failed",
    "job_cancelled": "The job was cancelled",
    "job_paused": "The job was paused",
    "reply_sent_back": "The supervisor's reply was sent back",
}


@dataclass
class LoggedDecision:
    at: datetime
    title: str
    tone: str = ""
    text: str = ""
    reviewed: str = ""
    """The results that the supervisor's model was shown."""
    routed: list[tuple[SubtaskView, str]] = field(default_factory=list)
    asked: RequestView | None = None


@dataclass(frozen=True)
class Incident:
    at: datetime
    what: str
    subtask: SubtaskView | None
    team: str
    detail: str
    subtask_id: str


def decisions(part: JobView, job_tree: JobTree) -> list[LoggedDecision]:
    found, reviews, rounds = [], _reviews(part), 0
    for event in part.events:
        if isinstance(event, RoundBegan) and event.kind == "round_planned":
            found.append(_planned(part, event, *reviews.pop(rounds, ("", ""))))
            rounds = event.round
        elif isinstance(event, RoundBegan):
            title = f"Resumed: {counted(event.subtasks, 'subtask')} to run again"
            found.append(LoggedDecision(event.at, title))
        elif isinstance(event, JobChanged | ReplySentBack) and event.kind in TITLES:
            text = event.reason if isinstance(event, ReplySentBack) else event.error or ""
            tone = event.kind.removeprefix("job_")
            decision = LoggedDecision(event.at, TITLES[event.kind], tone, text)
            if event.at == part.job.finished_at:
                decision.reviewed, said = reviews.pop(rounds, ("", ""))
                decision.text = "\n\n".join(filter(None, [said, text]))
            found.append(decision)
    for each in job_tree.requests:
        if each.asker == part.job.id:
            title = f"{each.request.kind.capitalize()} for a person"
            found.append(LoggedDecision(each.request.created_at, title, "waiting", asked=each))
    return sorted(found, key=lambda decision: decision.at)


def _planned(part: JobView, event: RoundBegan, reviewed: str, said: str) -> LoggedDecision:
    subtasks = [subtask for subtask in part.subtasks if subtask.shown.round == event.round]
    title = f"Round {event.round}: delegated {counted(event.subtasks, 'subtask')}"
    routed = [(subtask, reason(subtask)) for subtask in subtasks]
    return LoggedDecision(event.at, title, "", said, reviewed, routed)


def reason(subtask: SubtaskView) -> str:
    """Why the subtask went to its worker, if the plan says."""
    return str(subtask.stored.planned.get("reason", ""))


def _reviews(part: JobView) -> dict[int, tuple[str, str]]:
    """By round: the results that the model was shown, and what it said next. 0 is the plan."""
    round_of = {subtask.stored.chord: subtask.shown.round for subtask in part.subtasks}
    talk: dict[int, list[Line]] = {0: []}
    current = 0
    for line in part.transcript:
        if line.chord:
            current = round_of.get(line.chord, current + 1)
            talk[current] = []
        talk[current].append(line)
    return {
        number: (
            "".join(line.text for line in lines if line.chord),
            "\n\n".join(line.text for line in lines if line.voice == "model").strip(),
        )
        for number, lines in talk.items()
    }


def incidents(job_tree: JobTree) -> list[Incident]:
    found = []
    for part in job_tree.top.tree():
        subtasks = {subtask.shown.id: subtask for subtask in part.subtasks}
        found += [
            Incident(
                e.at,
                INCIDENTS[e.kind],
                subtasks.get(e.subtask or ""),
                part.job.team,
                _how(e),
                e.subtask or "",
            )
            for e in part.events
            if isinstance(e, WorkEvent) and e.kind in INCIDENTS
        ]
    return sorted(found, key=lambda incident: incident.at)


def _how(event: Event) -> str:
    match event:
        case AttemptRetried():
            return clip(f"Attempt {event.attempt} failed: {event.error}", 400)
        case Crashed():
            return f"{event.process} died, or was cut off from Redis."
        case ModelCallLost():
            return f"It was in flight, and counts as {counted(event.tokens, 'token')}."
    return facts(event)


def facts(event: Event) -> str:
    """The fields of an event of any kind, in one line."""
    fields = event.model_extra
    if isinstance(event, SubtaskRouted):
        fields.pop("reason")  # It is shown with the subtask.
    error = fields.pop("error", None)
    rest = ", ".join(
        f"{name.replace('_', ' ')} {f'{value:.3g}' if type(value) is float else as_text(value)}"
        for name, value in fields.items()
        if value is not None and name not in ("subtask", "worker")
    )
    return clip(f"{error} ({rest})" if error and rest else str(error or rest), 400)


def tally(subtasks: list[SubtaskView], by: str) -> str:
    counts = Counter(getattr(subtask.shown, by) for subtask in subtasks)
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
