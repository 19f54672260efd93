"""Requests to a person: opened by work that holds a lease, and answered by anyone."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn, cast

from chordal_cluster.store import effects, ids, rows
from chordal_cluster.store.lease import Lease, LeaseEnded
from chordal_cluster.store.proposals import NewRequest
from chordal_cluster.store.quota import Quota
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef, dumps
from chordal_cluster.store.waits import Awaited
from chordal_schemas import json_schemas
from chordal_schemas.errors import NotFoundError, Remedy, StateError
from chordal_schemas.job import Request, Verdict
from chordal_schemas.journal import Resolution
from chordal_schemas.text import clip

# For each verdict, the kind of request that it does not suit, and what does.
MISFITS = {"approved": ("question", "answer"), "answered": ("approval", "approve")}
SHOWN_AS_STORED = "id", "job", "subtask", "worker", "scope", "group", "verdict", "by", "reason"
RESTORED = "A backup has been restored, and this may have been done after it was taken."
FIND_OUT = "Find out. If it was, answer with its result. If not, approve it or reject it."
LONGEST_WAIT = 5
MESSAGE_START = 500
"""The characters of a user's message that whoever decides a request is shown."""


@dataclass(frozen=True)
class StoredRequest:
    shown: Request
    asker: str
    """The job that made it, which may be a sub-team's."""
    closed_at: datetime | None


async def ask_person(lease: Lease, *asks: NewRequest, waits: Sequence[Awaited] = ()) -> NoReturn:
    """Park until a person answers, or a wait is over. An answer is then in `resolutions`."""
    requests = [
        stored_fields(ask)
        | {"id": ids.fresh(), "expires_ms": ask.expires and round(ask.expires * 1000)}
        | {"group": ask.approvers or lease.approvers}
        | dict(zip(("replaces", "why"), ask.replaces or (), strict=False))
        for ask in asks
    ]
    reason = "it waits for a person" if asks else f"it waits {waits[0].what}"
    await lease.end("requests/open", requests=requests, waits=waits, reason=reason)
    raise LeaseEnded(reason)


def stored_fields(ask: NewRequest) -> dict[str, Any]:
    fields: dict[str, Any] = {"about": ask.about, "kind": ask.kind, "body": ask.body()}
    fields |= {"earlier": " ".join(map(str, ask.shows)) or None, "unknown": ask.unknown}
    # For the audit log.
    fields |= {"tool": ask.tool, "shown": None if ask.arguments is None else dumps(ask.arguments)}
    if proposal := ask.proposal:
        fields["digest"] = proposal.digests[0]
        if ask.kind == "approval" or ask.follows_other or ask.since_backup:
            fields["entry"] = dumps(proposal.entry())
            fields["call"] = proposal.content() if proposal.is_effect else None
    return fields


async def withdraw(lease: Lease, request_id: str, reason: str) -> Verdict | None:
    """The verdict that the request then has. Null unless it is an earlier turn's approval."""
    verdict = await lease.write("requests/withdraw", request=request_id, reason=reason)
    return cast(Verdict | None, verdict)


async def _run(connection: Connection, script: str, team: str, id: str, **given: Any) -> rows.Row:
    if (row := await connection.run(script, team=team, request=id, **given)) is None:
        raise NotFoundError(f"There is no request {id}.", Remedy("list_requests"))
    return dict(row)


async def asked(connection: Connection, team: str, request_id: str) -> NewRequest:
    return _asked(await _run(connection, "requests/read", team, request_id))


def _asked(row: rows.Row) -> NewRequest:
    return NewRequest.read("", row["body"], unknown=row.get("unknown", ""), kind=row["kind"])


async def read(connection: Connection, team: str, request_id: str) -> Request:
    return parse(await _run(connection, "requests/read", team, request_id))


async def once_acted_on(connection: Connection, team: str, request_id: str) -> Request:
    """An approved request, once a worker has tried it. At once if none is about to."""
    deadline = time.monotonic() + LONGEST_WAIT
    while (row := await _run(connection, "requests/read", team, request_id)).get("is_due"):
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.05)
    return parse(row)


async def of_job(connection: Connection, root: JobRef) -> tuple[list[StoredRequest], datetime]:
    """Open or closed, oldest first. Also returns the time by Redis's clock."""
    found = await connection.run("requests/of_job", **root.arguments)
    stored = [
        StoredRequest(parse(row), row["asker"], rows.moment(row.get("closed_at")))
        for row in found["requests"]
    ]
    return sorted(stored, key=lambda each: each.shown.created_at), rows.moment(found["now"])


async def resolve(
    connection: Connection,
    team: str,
    request_id: str,
    resolution: Resolution,
    corrections: dict[str, Any] | None = None,
    quota: Quota | None = None,
) -> Request:
    """Only a `user` has a `quota`."""
    misfit, remedy = MISFITS.get(resolution.verdict, (None, None))
    given: rows.Row = {"resolution": resolution.model_dump(exclude_none=True), "quota": quota}
    given["corrections"] = dumps(corrections) if corrections else None
    given["said"] = clip(resolution.text, MESSAGE_START) if quota else None
    given.update(unless_kind=misfit, receipt=ids.fresh())
    row = await _run(connection, "requests/resolve", team, request_id, **given)
    if quota:
        quota.check(row)
    request = parse(row)
    if row["accepted"]:
        return request
    if "closed_at" not in row:
        raise StateError(f"Request {request_id} is of kind {misfit}. Use {remedy} or reject.")
    how = {"not_run": "approved", None: "withdrawn"}.get(request.verdict, request.verdict)
    how = f"{how} by {request.by}" if request.by else how
    raise StateError(f"Request {request_id} is closed: it was already {how}.")


def parse(row: rows.Row) -> Request:
    body = json.loads(row["body"])
    if corrections := rows.loads(row.get("corrections")):
        body["original_arguments"] = body["arguments"]
        body["arguments"] = body["arguments"] | corrections
    ask = _asked(row)
    body |= {"kind": ask.kind, "since_backup": ask.since_backup}
    if ask.since_backup:
        body["text"] = f"{RESTORED} {FIND_OUT} {ask.text}"
    elif "is_restored" in row and ask.proposal and ask.proposal.is_effect:
        body["text"] = f"{RESTORED} {ask.text}"
    own = {name: row.get(name) for name in SHOWN_AS_STORED}
    own |= {name: rows.moment(row.get(name)) for name in ("created_at", "expires_at")}
    own |= {name: list(row.get(name, ())) for name in ("earlier_messages", "later_messages")}
    own |= {"is_open": "closed_at" not in row, "for_customer": "for_customer" in row}
    own["nullable"] = json_schemas.nullable(body.get("parameters") or {})
    own["earlier"] = [effects.parse(each).shown for each in row["earlier"]]
    return Request.model_validate(body | own)
