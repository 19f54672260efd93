"""From formats 1 and 2: builds each family's record of effects from its journals and requests."""

import asyncio
import dataclasses
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from chordal_cluster import fingerprint
from chordal_cluster.store import call_digests
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.requests import stored_fields
from chordal_cluster.store.rows import JobRef, Row, StoredJob, StoredSubtask, dumps
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas.errors import DamagedError, NotFoundError
from chordal_schemas.journal import Approved, Call, Entry, Opening, Reply, Result, Started

AT_ONCE = 50
CALL = re.compile(r"(call|cut):(\d+):(\d+)(?::(\d+))?((?::again)*)")
"""The subject of a request about a tool call. After `cut` comes how often it had started."""
Work = tuple[str, int]


async def run(connection: Connection) -> None:
    jobs = Jobs(connection, with_effects=False)
    for team in await connection.run("migrations/begin"):
        waiting: list[Row] = []
        start: dict[str, Any] = {"from": 0}
        while start["from"] is not None:
            page = await connection.run("migrations/format_3_list", team=team, **start)
            waiting += page["jobs"]
            start["from"] = page.get("next")
        # A fork comes after its original, whose effects it inherits.
        waiting.sort(key=lambda each: each["created_at"])
        for first in range(0, len(waiting), AT_ONCE):
            refs = [JobRef(team, each["id"]) for each in waiting[first : first + AT_ONCE]]
            changes = await asyncio.gather(*(_changes(jobs, each) for each in refs))
            for ref, change in zip(refs, changes, strict=True):
                await connection.run("migrations/format_3_write", team=team, root=ref.id, **change)
    await connection.run("migrations/end")


async def _changes(jobs: Jobs, root: JobRef) -> dict[str, Any]:
    try:
        old = await jobs.connection.run("migrations/format_3_read", team=root.team, job=root.id)
        tree = [await jobs.load(JobRef(**each), inputs=True) for each in old["tree"]]
        subtasks = {(job.ref.id, each.number): (job, each) for job in tree for each in job.subtasks}
        tried = [work for work, (_, each) in subtasks.items() if each.shown.attempts]
        read = (jobs.journal(subtasks[work][0].ref, work[1]) for work in tried)
        journals = dict(zip(tried, await asyncio.gather(*read), strict=True))
    except (DamagedError, NotFoundError):
        return {"entries": [], "requests": []}

    calls = {work: ToolHistory(journal).update().calls for work, journal in journals.items()}
    asked = {(each["asker"], each["number"]) for each in old["requests"]}
    entries: list[Row] = []
    for work, journal in journals.items():
        job, subtask = subtasks[work]
        made = [
            _of_call(each, subtask.key) | {"at": _time_of(journal[each.step], job)}
            for each in calls[work]
            if each.started
        ]
        made += _of_run(job, subtask, journal, work in asked)
        entries += (each | {"place": [job.ref.team, *work]} for each in made)
    requests = [_request(each, subtasks, calls) for each in old["requests"]]
    entries += (each["refusal"] for each in requests if "refusal" in each)
    entries.sort(key=lambda each: each["at"])
    return {"entries": [*_of_deleted_forks(old, tree[0]), *entries], "requests": requests}


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _time_of(reply: Entry, job: StoredJob) -> int:
    stamp = reply.message.get("timestamp") if isinstance(reply, Reply) else None
    return _milliseconds(datetime.fromisoformat(stamp) if stamp else job.shown.created_at)


def _entry(proposal: Proposal, state: str, result: Row | None = None, **more: Any) -> Row:
    entry = proposal.entry() | {"state": state, "unindexed": proposal.tool and True} | more
    return {"entry": entry, "call": proposal.content(), "result": result and dumps(result)}


def _tool_proposal(tool: str, given: Row, corrected: Row | None = None) -> Proposal:
    ran = given if corrected is None else corrected
    digests = [*dict.fromkeys(call_digests.of_tool(tool, each, {}) for each in (ran, given))]
    return Proposal(digests, tool, None, True, ran, ran, None if corrected is None else given)


def _of_call(call: ToolCallRecord, line: str) -> Row:
    assert call.started
    tool, result = call.call.tool, call.result
    state = "done" if result and result.outcome == "worked" else "unknown"
    # These formats took any error for "nothing happened". Only a person or an exit status said so.
    if result and result.text.startswith(
        ("The call failed.", "The tool failed: The command exited")
    ):
        state = "failed"
    made = _entry(
        _tool_proposal(tool, call.call.arguments or {}, call.corrected),
        state,
        {"text": result.text} if result else None,
        line=line,
        attempt=call.attempt,
        keyed=call.started.keyed is not False,
        key=call.started.key,
    )
    # A fork has copies of its original's journals, and a call sent again has its first key.
    place = [call.attempt, call.step, call.number, call.call.model_dump(), result and result.text]
    same = call.started.key and [call.started.key, call.corrected]
    return made | {"identity": fingerprint.digest(line, same or place)}


def _run_proposal(job: StoredJob, subtask: StoredSubtask, is_effect: bool) -> Proposal:
    earlier = zip(
        subtask.shown.after, (job.subtasks[n - 1].shown for n in subtask.needs), strict=False
    )
    results = {name: each.output for name, each in earlier if each.state == "done"}
    given = subtask.shown.instruction, subtask.planned.get("input"), results
    arguments = call_digests.run_arguments(*given)
    digests = [
        call_digests.of_run(f"{job.ref.team}.{subtask.shown.worker}", arguments),
        call_digests.of_run_in_line(subtask.key, arguments),
    ]
    return Proposal(digests, is_effect=is_effect, arguments=arguments)


def _of_run(job: StoredJob, subtask: StoredSubtask, journal: list[Entry], asked: bool) -> list[Row]:
    """Whether its worker has `approval` is not stored, unless a person was asked.

    So any other run that did not finish is noted too, out of sight. It counts only if it has.
    """
    shown = subtask.shown
    is_agent = shown.usage.requests or any(isinstance(each, Opening) for each in journal)
    if is_agent or subtask.child or shown.cached or not shown.started_at:
        return []
    approved = any(isinstance(each, Approved) for each in journal)
    if not approved and (asked or shown.state == "done"):
        return []
    state, result = "unknown", {"text": shown.error} if shown.error else None
    if shown.state == "done":
        made = {"output": shown.output, "changes": subtask.changes, "changed": shown.changed}
        state, result = "done", {"text": "", **made}
    entry = _entry(_run_proposal(job, subtask, approved), state, result, line=subtask.key)
    return [entry | {"at": _milliseconds(shown.started_at)}]


def _refusable(ask: NewRequest, body: Row, run: Proposal | None) -> Proposal | None:
    if line := body.get("subtask_key"):
        digests = [*(run.digests[:1] if run else ()), call_digests.of_line(line)]
        return Proposal(digests, arguments=ask.arguments)
    if ask.tool == "delegate" and isinstance(plan := (ask.arguments or {}).get("subtasks"), list):
        return Proposal([call_digests.of_plan(plan)])
    if ask.tool and ask.arguments is not None:
        proposal = _tool_proposal(ask.tool, ask.arguments if ask.given is None else ask.given)
        return dataclasses.replace(proposal, arguments=ask.arguments)
    return None


def _request(
    row: Row,
    subtasks: dict[Work, tuple[StoredJob, StoredSubtask]],
    calls: dict[Work, list[ToolCallRecord]],
) -> Row:
    work, body = (row["asker"], row["number"]), json.loads(row["body"])
    ask = NewRequest.read(row["about"], row["body"])
    run = _run_proposal(*subtasks[work], True) if body.get("subtask_key") else None
    ask = dataclasses.replace(ask, proposal=_refusable(ask, body, run))
    change: Row = {"id": row["id"], "was_open": "closed_at" not in row, "tool": ask.tool}
    if named := CALL.fullmatch(ask.about):
        kind, step, number, starts, again = named.groups()
        change["chain"] = f"call:{step}:{number}"
        change["place"] = 1000 * (int(starts) + 1 if starts else 0) + again.count(":")
        if kind == "cut":
            ask = dataclasses.replace(ask, given=None)
            change["is_unsettled"] = any(
                (each.step, each.number, each.starts) == (int(step), int(number), int(starts))
                for each in calls.get(work, ())
                if each.result is None
            )
    if row.get("corrected"):
        whole, before = json.loads(row["corrected"]), ask.given or {}
        changed = {k: v for k, v in whole.items() if k not in before or v != before[k]}
        change["corrections"] = dumps(changed) if changed else None
    change["fields"] = stored_fields(ask)
    if "entry" in change["fields"]:
        assert ask.proposal
        refusal = _entry(ask.proposal, "rejected")
        change["fields"]["entry"] = dumps({k: v for k, v in refusal["entry"].items() if v})
        if row.get("verdict") in ("rejected", "expired"):
            place = [row["asker_team"], *work]
            change["refusal"] = refusal | {"at": int(row["closed_at"]), "place": place}
    return change


def _of_deleted_forks(old: Row, root: StoredJob) -> Iterator[Row]:
    """What a job and its forks recorded for each other is all that is left of a deleted one."""
    at = {"at": _milliseconds(root.shown.created_at)}
    for text in old["refusals"]:
        if proposal := _refusable(NewRequest.read("", text), json.loads(text), None):
            entry = _entry(proposal, "rejected", listed=False)
            yield entry | at | {"identity": fingerprint.digest(text)}
    for line, text in old["effects"]:
        kept = json.loads(text)
        job, _, step, number = kept["place"]
        team, _, worker = kept["worker"].partition(".")
        started = Started(**kept["started"])
        result = kept["result"] and Result(**kept["result"])
        call = ToolCallRecord(
            Call(**kept["call"]), step, number, kept["attempt"], 1, started, result
        )
        yield _of_call(call, line) | at | {"deleted": {"team": team, "id": job, "worker": worker}}
