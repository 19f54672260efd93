"""Lists and answers what jobs ask of a person: approvals, questions and escalations."""

from dataclasses import dataclass
from typing import Any

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import corrections
from chordal_cluster.store import requests, rows
from chordal_cluster.store.inbox import Filter, Inbox
from chordal_cluster.store.quota import Quota
from chordal_cluster.store.rows import dumps
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, StateError
from chordal_schemas.events import RequestClosed
from chordal_schemas.job import Request, Verdict
from chordal_schemas.journal import Resolution


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    text: str = ""
    arguments: Any = None
    """An approval's corrections of the call."""
    share: bool = False
    """Without it, the `text` of a rejection reaches no model."""
    as_staff: bool = False
    seen_messages: list[str] | None = None
    """It counts only if these are still all that the customer has written since."""


async def inbox(
    cluster: ClusterHandle,
    *,
    scope: str | None = None,
    job: str | None = None,
    worker: str | None = None,
    group: str | None = None,
) -> list[Request]:
    """Open requests, oldest first."""
    teams, connection = await cluster.teams(), await cluster.connection()
    wanted = Filter(scope, None if job is None else await root_of(cluster, job), worker, group)
    found = [e for team in teams for e in (await Inbox(connection, team, wanted).page()).items]
    return sorted(found, key=lambda request: (request.created_at, request.id))


async def root_of(cluster: ClusterHandle, job: str) -> str:
    return (await cluster.load(job, subtasks=False, outputs=False, quick=True)).root.id


def why_not_in_bulk(request: Request) -> str | None:
    """What a person must look at before they approve it. Null for a plain approval."""
    if request.kind != "approval":
        return "It needs an answer." if request.kind == "question" else "It needs a decision."
    if request.earlier:
        return "It may repeat an earlier call."
    if request.later_messages or request.earlier_messages:
        return "The customer has written since."
    if request.text.startswith(requests.RESTORED):
        return "Its job was restored from a backup."
    return None if request.subtask else "It is a whole plan."


async def read(cluster: ClusterHandle, request: str) -> Request:
    """Open or closed."""
    found = await cluster.find(request, request=True)
    return await requests.read(await cluster.connection(), found.team, found.id)


async def answered_questions(cluster: ClusterHandle, job: str) -> list[tuple[str, str]]:
    """Each question that a root job has asked, with its answer, oldest first."""
    store, team = await cluster.jobs(), cluster.team.name
    found, _ = await requests.of_job(store.connection, rows.JobRef(team, job))
    asked = {each.shown.id: each.shown.text for each in found if each.shown.kind == "question"}
    events = await store.events(rows.JobRef(team, job)) if asked else []
    closed = [each for each in events if isinstance(each, RequestClosed) and each.request in asked]
    # A rejection's text is an operator's own.
    answers = {each.id: each.text or "" for each in closed if each.kind == "request_answered"}
    return [(asked[each.request], answers.get(each.id, "")) for each in closed]


async def resolve(
    cluster: ClusterHandle, request: str, decision: Decision, by: str, quota: Quota | None = None
) -> Request:
    verdict, text = decision.verdict, decision.text
    if verdict == "answered" and not (isinstance(text, str) and text.strip()):
        raise InputError("The answer should be text, and not empty.")
    text = size_limits.plain(text or "", "The text", size_limits.GOAL_BYTES)
    found, connection = await cluster.find(request, request=True), await cluster.connection()
    if decision.seen_messages is not None:
        now = await requests.read(connection, found.team, found.id)
        if now.is_open and now.earlier_messages + now.later_messages != decision.seen_messages:
            raise StateError("The customer has written again. Read that, and then decide.")
    whole, changes = None, {}
    if decision.arguments is not None:
        ask = await requests.asked(connection, found.team, found.id)
        shown = {name: dumps(value) for name, value in (ask.arguments or {}).items()}
        given = corrections.checked(ask, decision.arguments)
        changes = {name: value for name, value in given.items() if dumps(value) != shown.get(name)}
        whole = dumps((ask.given or {}) | changes) if changes else None
    is_private = verdict == "rejected" and not decision.share
    said: dict[str, Any] = {"reason": text or None} if is_private else {"text": text}
    resolution = Resolution(
        verdict=verdict, by=by, arguments=whole, as_staff=decision.as_staff or None, **said
    )
    done = await requests.resolve(connection, found.team, found.id, resolution, changes, quota)
    return await requests.once_acted_on(connection, found.team, found.id) if changes else done
