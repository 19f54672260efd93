"""Stores what a caller gives: a new job, or a message to one. A `user`'s must fit its quota."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import TypeAdapter
from pydantic_core import to_json

from chordal_cluster.store import ids
from chordal_cluster.store.fields import JobFields, write
from chordal_cluster.store.jobs import Tick, id_taken, new_job_fields, root_limit_fields
from chordal_cluster.store.quota import Quota, Upload
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.requests import MESSAGE_START
from chordal_cluster.store.rows import JobRef, Row
from chordal_schemas.errors import NotFoundError, StateError
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import as_text, clip

LARGE_BYTES = 2**16


@dataclass(frozen=True)
class KeptResults:
    """The subtasks of an ended job that a fork copies."""

    job: str
    finished_at: int
    """In milliseconds. It shows that the job is still as it was read."""
    subtasks: list[dict[str, Any]]
    """Each one's `number`, and the `fields` that differ in its copy."""
    order: str | None
    """The ids of all the job's subtasks in plan order, as JSON, if the fork's order may differ."""
    keeps_chord: bool
    message: str | None
    """For the fork's supervisor."""


@dataclass(frozen=True)
class EncodedJob:
    """A job as Redis will hold it. Making one of a large input is work for a thread."""

    job: JobRef
    fields: dict[str, Any]
    submission: bytes
    digest: str | None
    answer: dict[str, str | None] | None
    """What it would say to a question of its thread. A plan or an upload is new work."""
    answer_text: bytes

    @classmethod
    def of(
        cls,
        job: JobRef,
        submission: Submission,
        settings: JobSettings,
        limits: Limits,
        retention_days: float | None = None,
        lane: str | None = None,
        notify: bool = False,
        listed: bool = True,
    ) -> Self:
        brief = Submission(goal=submission.goal, is_map=submission.is_map, digest=submission.digest)
        fields = new_job_fields(brief, settings, key=f"{job.team}:{job.id}", depth=1)
        fields |= root_limit_fields(limits) | {"lane": lane, "notify": int(notify) or None}
        fields["unlisted"] = None if listed else 1
        fields["sampling"] = settings.sample
        fields |= write(JobFields, reading_warnings=submission.warnings)
        fields |= write(JobFields, speaker=submission.speaker, attachments=submission.attachments)
        fields["retention_ms"] = retention_days and round(retention_days * 86_400_000)
        whole = TypeAdapter(Submission).dump_json(submission, exclude_defaults=True)
        # All that a status needs, so that reading one does not parse the input.
        if len(whole) > len(brief_text := fields.pop("submission")) + LARGE_BYTES:
            fields["brief"] = brief_text
        # A fork of a turn knows the turns before that one, but is not in the thread.
        fields["thread"] = None if settings.forked_from else settings.thread
        fields["forked_from"] = settings.forked_from
        answer, text = None, b""
        is_upload = settings.workspace and not settings.folder
        if fields["thread"] and not (submission.plan or is_upload):
            text = _as_answer(submission, is_large=len(whole) > LARGE_BYTES)
            start = text[: 20 * MESSAGE_START].decode(errors="ignore")
            answer = {"start": clip(start, MESSAGE_START), "folder": settings.folder}
            answer["speaker"] = submission.speaker
        return cls(job, fields, whole, submission.digest, answer, text)


def _as_answer(submission: Submission, is_large: bool) -> bytes:
    """In bytes, since text with one emoji in it takes four for each character."""
    given = "" if submission.input is None else submission.input
    data = to_json(given) if is_large and not isinstance(given, str) else as_text(given).encode()
    return b"\n\n".join([submission.goal.encode(), data]).strip()


async def submit(
    connection: Connection,
    new: EncodedJob,
    blobs: Sequence[str] = (),
    roster: Sequence[str] = (),
    tick: Tick | None = None,
    quota: Quota | None = None,
    upload: Upload | None = None,
    family: str | None = None,
    conversation: str | None = None,
    results: KeptResults | None = None,
    hold: str | None = None,
) -> JobRef:
    """Create the job, unless one with its id exists, or its `tick` is taken or skipped.

    `family`, `conversation` and `results` are a `Predecessor`'s. `hold` has the `blobs`.
    Returns another job if the goal answers a question that its thread has asked.
    """
    given: Row = new.job.arguments | {"answer": new.answer, "digest": new.digest}
    given["fields"] = new.fields | {"schedule": tick and tick.schedule}
    if thread := new.fields["thread"]:
        given["thread"] = ids.of_thread(new.fields["scope"], thread)
    given.update(blobs=blobs, roster=roster, tick=tick, quota=quota, upload=upload)
    given.update(family=family, conversation=conversation, results=results, hold=hold)
    raw = new.submission, new.answer_text
    made, _ = await connection.run_raw("submissions/submit", raw, **given)
    if quota:
        quota.check(made)
    if isinstance(made, dict):
        # "1" stands for a message of unknown digest.
        if made["digest"] not in ("1", new.digest):
            raise id_taken(made["asker"])
        return JobRef(new.job.team, made["asker"])
    if results and made == "changed":
        raise StateError(f"Job {results.job} changed while it was being forked. Try again.")
    if not made:
        raise StateError("The workspace's files were dropped during the upload. Submit again.")
    return new.job


async def tell(
    connection: Connection,
    job: JobRef,
    text: str,
    by: str,
    number: int,
    is_agent: bool,
    has_model: bool,
    quota: Quota | None,
) -> str:
    """Only a `user` has a `quota`. Returns "stored", or why nothing could read the message."""
    reader = job.arguments | {"number": number, "is_agent": is_agent, "has_model": has_model}
    start = quota and clip(text, MESSAGE_START)
    message = {"id": ids.fresh(), "text": text, "by": by, "said": start}
    said = await connection.run("submissions/tell", None, quota=quota, **reader | message)
    if said is None:
        raise NotFoundError(f"There is no job {job.id}. It may have been deleted.")
    if quota:
        quota.check(said)
    return str(said)
