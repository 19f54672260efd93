"""Turns stored fields into the models that users see."""

import json
import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from chordal_cluster.store.redis.connection import DAMAGED
from chordal_schemas.job import Event, Job, JobSummary, Request, Subtask, Usage
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import dollars

Row = dict[str, Any]
EPOCH = datetime.fromtimestamp(0, UTC)
SHOWN_AS = {
    "ready": "queued",
    "sent": "queued",
    "delayed": "queued",
    "starved": "queued",
    "delegated": "running",
}


@dataclass(frozen=True)
class JobRef:
    team: str
    id: str


@dataclass(frozen=True)
class StoredSubtask:
    shown: Subtask
    number: int
    key: str
    chord: str
    needs: list[int]
    lineage: list[int]
    """The subtasks that this one redoes, first to last."""
    fatal: bool
    """It failed because of a setting, which no redo would mend."""
    child: JobRef | None
    changes: str | None
    """The blob that holds its changes to files."""
    planned: dict[str, Any]
    """As its plan gave it. It has its `input` only if that was asked for."""


@dataclass(frozen=True)
class StoredJob:
    shown: Job
    ref: JobRef
    root: JobRef
    key: str
    chord: str | None
    room: int
    """How many more subtasks the limit allows."""
    fatal: bool
    job_settings: JobSettings
    submission: Submission
    subtasks: list[StoredSubtask]


def moment(milliseconds: Any) -> Any:
    return None if milliseconds is None else EPOCH + timedelta(milliseconds=int(milliseconds))


def loads(text: str | None, default: Any = None) -> Any:
    return default if text is None else json.loads(text)


def child_of(row: Row) -> JobRef | None:
    return JobRef(row["child_team"], row["child"]) if "child" in row else None


def _usage(row: Row) -> Usage:
    counts = {name: int(row[name]) for name in Usage.model_fields if name in row}
    usd, lost = (int(row.get(name, 0)) / 1e9 for name in ("nano", "lost_nano"))
    return Usage(**counts, usd=usd, lost_usd=lost)


def needs_of(row: Row) -> list[int]:
    return [number for _, number in loads(row.get("needs"), [])]


def subtask(row: Row) -> StoredSubtask:
    spec = json.loads(row["spec"])
    shown = Subtask(
        id=row["id"],
        worker=row["worker"],
        state=SHOWN_AS.get(row["state"], row["state"]),
        attempts=row.get("attempt", 0),
        output=loads(row.get("output")),
        error=row.get("error"),
        started_at=moment(row.get("started_at")),
        finished_at=moment(row.get("finished_at")),
        round=row["round"],
        instruction=spec.get("instruction", ""),
        criteria=spec.get("criteria", []),
        after=spec.get("after", []),
        redo=spec.get("redo"),
        tools=loads(row.get("tools"), []),
        usage=_usage(row),
        crashes=row.get("crashes", 0),
        cached="cached" in row,
        job=row.get("child"),
        changed=loads(row.get("changed"), []),
    )
    return StoredSubtask(
        shown=shown,
        number=row["number"],
        key=row["key"],
        chord=row["chord"],
        needs=needs_of(row),
        lineage=loads(row.get("lineage"), []),
        fatal="fatal" in row,
        child=child_of(row),
        changes=row.get("changes"),
        planned=spec | ({"input": json.loads(row["input"])} if "input" in row else {}),
    )


def request(row: Row) -> Request:
    return Request(
        id=row["id"],
        job=row["job"],
        subtask=row.get("subtask"),
        created_at=moment(row["created_at"]),
        expires_at=moment(row.get("expires_at")),
        verdict=row.get("verdict"),
        by=row.get("by"),
        **json.loads(row["body"]),
    )


def event(event_id: str, text: str) -> Event:
    fields = json.loads(text)
    return Event(id=event_id, at=moment(fields.pop("at")), **dict(sorted(fields.items())))


def _summary_fields(row: Row) -> Row:
    fields = {
        "id": row["id"],
        "state": row["state"],
        "goal": row["goal"],
        "error": row.get("error"),
        "rounds": row["round"],
        "usage": _usage(row),
        "team": row["team"],
        "scope": row.get("scope"),
        "created_at": moment(row["created_at"]),
        "finished_at": moment(row.get("finished_at")),
    }
    if "paused" in row and "finished_at" not in row:
        fields |= {"state": "paused", "error": _why_paused(row, fields["usage"])}
    return fields


def _why_paused(row: Row, usage: Usage) -> str:
    limits = Limits.model_validate_json(row["limits"])
    resume = f"Go on with: chordal resume {row.get('root_id', row['id'])}"
    needed = int(float(row.get("needed", 0)))
    match row["paused"]:
        case "usd" if limits.usd is not None:
            usd = usage.usd + usage.lost_usd
            spent = f"{dollars(usd)} of its usd limit of {dollars(limits.usd)}"
            more = f"usd={max(limits.usd * 2, math.ceil(needed * 2 / 1e9), 1):.10g}"
        case "tokens" if limits.tokens is not None:
            used = usage.input_tokens + usage.output_tokens + usage.lost_tokens
            spent = f"{used:,} of its limit of {limits.tokens:,} tokens"
            more = f"tokens={max(limits.tokens * 2, needed * 2, 50_000)}"
        case "seconds" if limits.seconds is not None:
            ran = f"It has run for its limit of {limits.seconds:g} seconds."
            longer = max(limits.seconds * 2, math.ceil(int(row.get("ran_ms", 0)) / 500))
            return f"{ran} {resume} --limit seconds={longer:.10g}"
        case _:
            return f"It was paused on request. {resume}"
    return f"It has spent {spent}, and the next call might pass it. {resume} --limit {more}"


def summary(row: Row) -> JobSummary:
    if "damaged" in row:
        error = DAMAGED.format(job=row["id"], lost=row["damaged"])
        row = {"goal": "", "round": 0} | row | {"error": error}
    return JobSummary(**_summary_fields(row))


def _why_blocked(row: Row) -> list[str]:
    reasons = [*row.get("deferred", ())]
    reasons += [f"It waits for a process to serve {queue}." for queue in row.get("unserved", ())]
    reasons += [
        f"It waits for a healthy process to serve {queue}. None is left: {fault}."
        for queue, fault in dict(row.get("sick", ())).items()
    ]
    return sorted(reasons)


def job(row: Row, subtasks: list[StoredSubtask]) -> StoredJob:
    limits = Limits.model_validate_json(row["limits"])
    submission = Submission.model_validate_json(row.get("submission", "{}"))
    job_settings = JobSettings.model_validate_json(row["setting"])
    requests = sorted(
        map(request, row["open_requests"]), key=lambda each: (each.created_at, each.id)
    )
    shown = Job(
        **_summary_fields(row | {"goal": submission.goal or row["goal"]}),
        answer=loads(row.get("answer")),
        subtasks=[each.shown for each in subtasks],
        requests=requests,
        limits=limits,
        parent=row.get("parent"),
        left_out=job_settings.left_out,
        blocked=_why_blocked(row),
    )
    return StoredJob(
        shown=shown,
        ref=JobRef(row["team"], row["id"]),
        root=JobRef(row["root_team"], row["root_id"]),
        key=row["key"],
        chord=row.get("chord"),
        room=limits.subtasks - int(row.get("tree_size", 0)),
        fatal="fatal" in row,
        job_settings=job_settings.model_copy(
            update={"model": row.get("model", job_settings.model)}
        ),
        submission=submission,
        subtasks=subtasks,
    )
