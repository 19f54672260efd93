"""Jobs, events and requests in plain words."""

import json
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from chordal.cli.output import table
from chordal_schemas.job import Event, Job, JobSummary, Request, Subtask, Usage
from chordal_schemas.text import as_text, clip, counted, dollars

MOST_ROWS = 60
URGENCY = ["failed", "waiting", "running", "queued", "skipped", "cancelled", "pending", "done"]


def answer(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=2 if len(as_text(value)) > 100 else None)


def duration(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return ""
    seconds = max(((end or datetime.now(UTC)) - start).total_seconds(), 0)
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def cost(usage: Usage) -> str:
    if not usage.requests:
        return ""
    if usage.unpriced_requests:
        return counted(usage.input_tokens + usage.output_tokens, "token")
    return dollars(usage.usd)


def headline(job: JobSummary) -> str:
    usage = job.usage
    facts = [counted(job.rounds, "round"), duration(job.created_at, job.finished_at)]
    if usage.requests:
        facts += [counted(usage.requests, "model call"), cost(usage)]
    if usage.lost_requests:
        facts.append(f"{counted(usage.lost_requests, 'call')} lost in flight")
    return f"Job {job.id} is {job.state} ({', '.join(facts)})."


def tally(subtasks: list[Subtask]) -> str:
    counts = Counter(each.state for each in subtasks)
    return ", ".join(f"{counts[state]:,} {state}" for state in reversed(URGENCY) if counts[state])  # type: ignore[index]


def most_telling(subtasks: list[Subtask], most: int) -> list[Subtask]:
    """Up to `most`, in plan order, preferring those that need attention."""
    chosen = {each.id for each in sorted(subtasks, key=lambda s: URGENCY.index(s.state))[:most]}
    return [each for each in subtasks if each.id in chosen]


def detail(subtask: Subtask) -> str:
    facts = [f"attempt {subtask.attempts}"] if subtask.attempts > 1 else []
    facts += ["cached"] if subtask.cached else []
    facts += [f"job {subtask.job}"] if subtask.job else []
    return ", ".join([*facts, clip(subtask.error or subtask.instruction, 70)]).strip(", ")


def status(job: Job) -> str:
    parts = [headline(job) + (f"\nGoal: {clip(job.goal, 200)}" if job.goal else "")]
    if job.subtasks:
        shown = most_telling(job.subtasks, MOST_ROWS)
        rows = [
            [str(s.round), clip(s.id, 30), s.worker, s.state]
            + [duration(s.started_at, s.finished_at), cost(s.usage), detail(s)]
            for s in shown
        ]
        rest = f"; {len(shown)} shown, all with --json" if len(shown) < len(job.subtasks) else ""
        listing = table([["ROUND", "SUBTASK", "WORKER", "STATE", "TIME", "COST", ""], *rows])
        parts.append(
            f"{listing}\n{counted(len(job.subtasks), 'subtask')}: {tally(job.subtasks)}{rest}"
        )
    parts += [*job.blocked, *map(request, job.requests), job.error or "", answer(job.answer)]
    return "\n\n".join(filter(None, parts))


def job_list(jobs: list[JobSummary]) -> str:
    rows = [
        [job.id, job.team, job.state, f"{job.created_at.astimezone():%Y-%m-%d %H:%M}"]
        + [cost(job.usage), clip(job.goal, 60)]
        for job in jobs
    ]
    return table([["JOB", "TEAM", "STATE", "SUBMITTED", "COST", "GOAL"], *rows]) if rows else ""


def request(asked: Request, with_commands: bool = True) -> str:
    lines = [f"{asked.kind.capitalize()} {asked.id}, from job {asked.job}:", asked.text]
    if asked.tool and asked.subtask:
        lines.append(f"  {asked.tool}({json.dumps(asked.arguments, ensure_ascii=False)})")
    if asked.expires_at:
        lines.append(f"It expires at {asked.expires_at.astimezone():%Y-%m-%d %H:%M:%S}.")
    commands = [f"chordal approve {asked.id}"] if asked.kind != "question" else []
    commands += [f"chordal answer {asked.id} TEXT"] if asked.kind != "approval" else []
    commands += [f"chordal reject {asked.id} [REASON]"]
    return "\n".join(lines + [f"  {each}" for each in commands if with_commands])


def event(happened: Event) -> str:
    fields = {
        name: value for name, value in (happened.model_extra or {}).items() if value is not None
    }
    who = (
        f"{clip(fields.pop('subtask'), 40)} ({fields.pop('worker', '')}) "
        if "subtask" in fields
        else ""
    )
    fields.pop("worker", None)
    what = happened.kind.removeprefix("subtask_").replace("_", " ")
    facts = ", ".join(f"{name} {clip(as_text(value), 300)}" for name, value in fields.items())
    line = f"{happened.at.astimezone():%H:%M:%S} {who.replace(' ()', '')}{what}"
    return line + (f": {facts}" if facts else "")


def unserved(queue: str) -> str:
    team, _, role = queue.partition(".")
    name = queue.partition("/")[2] if "/" in team else role
    start = "supervisor" if role == "supervisor" else f"worker {name}"
    return f"The job is waiting: no worker serves the queue {queue}. Start one: chordal {start}"
