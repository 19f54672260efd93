"""From format 2: builds each family's record of effects from its journals and requests."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic_core import to_json

from chordal_cluster import fingerprint
from chordal_cluster.store import call_digests
from chordal_cluster.store.migrations import format_3_accounts
from chordal_cluster.store.migrations.old_data import (
    Command,
    Hash,
    OldData,
    Tree,
    names_of,
    skipped_if_unreadable,
    split,
)
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.requests import stored_fields
from chordal_cluster.store.rows import Row, dumps, loads, read_entries
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas.journal import (
    REPEATED,
    UNSURE,
    Approved,
    Call,
    Entry,
    Opening,
    Reply,
    Result,
    Started,
)
from chordal_schemas.submission import Submission
from chordal_schemas.team.spec import Limits

CALL = re.compile(r"(call|cut):(\d+):(\d+)(?::(\d+))?((?::again)*)")
"""The subject of a request about a tool call. After `cut` comes how often it had started."""


class OldStarted(Started):
    keyed: bool | None = None
    """Whether the tool took an idempotency key. Format 1 did not say."""


async def run(data: OldData) -> None:
    async def upgrade_job(tree: Tree) -> None:
        await data.rewrite_journals(tree, _upgraded)
        await data.write(*_root_fields(tree))

    await format_3_accounts.drop_old_lines(data)
    # One by one, since a fork inherits its original's effects.
    async for tree in data.trees(upgrade_job):
        with skipped_if_unreadable(tree.root):
            if "effects" not in tree.jobs[tree.root]:
                await _record_effects(data, tree)
            await format_3_accounts.enter(data, tree)


async def _record_effects(data: OldData, tree: Tree) -> None:
    (effects, requests), (team, id) = _effects(tree), names_of(tree.root)
    entries = [*await _of_deleted_forks(data, tree), *effects]
    given: Row = {"team": team, "root": id, "entries": entries, "requests": requests}
    await data.connection.run("migrations/format_3_effects", **given)


def _upgraded(entry: Row) -> Row:
    if entry["kind"] == "reply":  # Which tools it was offered is unknown, so they count as changed.
        return {"tools": ""} | entry
    if entry["kind"] == "result":  # Format 1 said these two only in the text.
        is_unsure = entry["outcome"] == "failed" and UNSURE in entry["text"]
        flags = {"repeated": entry["text"].endswith(REPEATED)} | entry
        return flags | {"unsure": bool(entry.get("unsure") or is_unsure)}
    return entry


def _root_fields(tree: Tree) -> Iterator[Command]:
    job = tree.jobs[tree.root]
    # Which limits the caller gave was not recorded, so all that is not a default counts.
    if "given" not in (limits := json.loads(job["limits"])):
        limits["given"] = Limits.model_validate(limits).model_dump(exclude_defaults=True)
        yield "HSET", tree.root, "limits", dumps(limits)
    # The files as they were given are not always known, so the digest ends before theirs.
    if (stored := json.loads(job["submission"])).get("digest"):
        return
    asked = Submission.model_validate(stored)
    plan = [each.model_dump(exclude_defaults=True) for each in asked.plan or ()]
    given = [asked.goal, asked.input, plan]
    digest = hashlib.sha256(to_json(json.loads(json.dumps(given, sort_keys=True)))).hexdigest()
    yield "HSET", tree.root, "submission", dumps({"digest": f"{digest[:32]}:"} | stored)


def _effects(tree: Tree) -> tuple[list[Row], list[Row]]:
    """The record's entries, oldest first, and the changes to the requests."""
    asked = {each["work"] for each in tree.requests.values()}
    calls: dict[str, list[ToolCallRecord]] = {}
    entries: list[Row] = []
    for key, work in tree.work.items():
        journal = [*map(_read_entry, tree.journals.get(f"{key}:journal", ()))]
        is_damaged = len(journal) < int(work.get("entries", 0))
        if "spec" not in work or "attempt" not in work or is_damaged:
            continue
        calls[key] = ToolHistory(journal).update().calls
        created = int(tree.jobs[split(key)[0]]["created_at"])
        made = [
            _of_call(each, work["key"]) | {"at": _time_of(journal[each.step]) or created}
            for each in calls[key]
            if each.started
        ]
        made += _of_run(tree, key, journal, key in asked)
        entries += (each | {"work": key} for each in made)
    requests = [_request(tree, key, calls) for key in tree.requests]
    entries += (each["refusal"] for each in requests if "refusal" in each)
    return sorted(entries, key=lambda each: each["at"]), requests


def _read_entry(entry: Row) -> Entry:
    return OldStarted(**entry) if entry["kind"] == "started" else read_entries([dumps(entry)])[0]


def _time_of(reply: Entry) -> int | None:
    stamp = reply.message.get("timestamp") if isinstance(reply, Reply) else None
    return round(datetime.fromisoformat(stamp).timestamp() * 1000) if stamp else None


def _entry(proposal: Proposal, state: str, result: Row | None = None, **more: Any) -> Row:
    entry = proposal.entry() | {"state": state, "unindexed": proposal.tool and True} | more
    return {"entry": entry, "call": proposal.content(), "result": result and dumps(result)}


def _tool_proposal(tool: str, given: Row, corrected: Row | None = None) -> Proposal:
    ran = given if corrected is None else corrected
    digests = [*dict.fromkeys(call_digests.of_tool(tool, each, {}) for each in (ran, given))]
    return Proposal(digests, tool, None, True, ran, ran, None if corrected is None else given)


def _of_call(call: ToolCallRecord, line: str) -> Row:
    assert isinstance(call.started, OldStarted)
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


def _run_proposal(tree: Tree, key: str, is_effect: bool) -> Proposal:
    work, job = tree.work[key], split(key)[0]
    spec = json.loads(work["spec"])
    earlier = (tree.work.get(f"{job}:work:{n}", {}) for _, n in loads(work.get("needs"), []))
    results = {
        name: loads(each.get("output"))
        for name, each in zip(spec.get("after", ()), earlier, strict=False)
        if each.get("state") == "done"
    }
    given = spec.get("instruction", ""), loads(work.get("input"), spec.get("input")), results
    arguments = call_digests.run_arguments(*given)
    digests = [
        call_digests.of_run(f"{names_of(key)[0]}.{work['worker']}", arguments),
        call_digests.of_run_in_line(work["key"], arguments),
    ]
    return Proposal(digests, is_effect=is_effect, arguments=arguments)


def _of_run(tree: Tree, key: str, journal: list[Entry], asked: bool) -> list[Row]:
    """Whether its worker has `approval` is not stored, unless a person was asked.

    So any other run that did not finish is noted too, out of sight. It counts only if it has.
    """
    work = tree.work[key]
    is_agent = int(work.get("requests", 0)) or any(isinstance(each, Opening) for each in journal)
    if is_agent or "child" in work or "cached" in work or "started_at" not in work:
        return []
    approved = any(isinstance(each, Approved) for each in journal)
    if not approved and (asked or work["state"] == "done"):
        return []
    state = "unknown"
    result: Row | None = {"text": work["error"]} if work.get("error") else None
    if work["state"] == "done":
        made = {"output": loads(work.get("output")), "changed": loads(work.get("changed"), [])}
        state, result = "done", {"text": "", "changes": work.get("changes"), **made}
    entry = _entry(_run_proposal(tree, key, approved), state, result, line=work["key"])
    return [entry | {"at": int(work["started_at"])}]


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


def _request(tree: Tree, key: str, calls: dict[str, list[ToolCallRecord]]) -> Row:
    row = tree.requests[key]
    work, body = row["work"], json.loads(row["body"])
    ask = NewRequest.read(row["about"], row["body"])
    run = _run_proposal(tree, work, True) if body.get("subtask_key") else None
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
    if corrected := _corrected(tree.work[work], key, ask.about):
        whole, before = json.loads(corrected), ask.given or {}
        changed = {k: v for k, v in whole.items() if k not in before or v != before[k]}
        change["corrections"] = dumps(changed) if changed else None
    change["fields"] = stored_fields(ask)
    if "entry" in change["fields"]:
        assert ask.proposal
        refusal = _entry(ask.proposal, "rejected")
        change["fields"]["entry"] = dumps({k: v for k, v in refusal["entry"].items() if v})
        if row.get("verdict") in ("rejected", "expired"):
            change["refusal"] = refusal | {"at": int(row["closed_at"]), "work": work}
    return change


def _corrected(work: Hash, request: str, about: str) -> str | None:
    is_current = loads(work.get("asked"), {}).get(about) == request
    said: Hash = loads(work.get("resolutions"), {}).get(about, {}) if is_current else {}
    return said.get("arguments")


async def _of_deleted_forks(data: OldData, tree: Tree) -> list[Row]:
    """What a job and its forks recorded for each other is all that is left of a deleted one."""
    root, entries = tree.jobs[tree.root], []
    shared = await data.pairs("HGETALL", root["forks"]) if "forks" in root else {}
    listing = f"chordal:{names_of(tree.root)[0]}:ids"
    for field, text in sorted(shared.items()):
        kind, _, line = field.partition(":")
        is_refusal = kind == "refused" and line
        if is_refusal and (what := _refusable(NewRequest.read("", text), json.loads(text), None)):
            entry = _entry(what, "rejected", listed=False)
            entries.append(entry | {"identity": fingerprint.digest(text)})
        for effect in json.loads(text) if kind == "effects" else ():
            kept = json.loads(effect["record"])
            job, _, step, number = kept["place"]
            if await data.items("ZRANGE", listing, f"[{job} ", f"({job}!", "BYLEX"):
                continue
            team, _, worker = kept["worker"].partition(".")
            started = OldStarted(**kept["started"])
            result = kept["result"] and Result(**_upgraded(kept["result"]))
            call = ToolCallRecord(
                Call(**kept["call"]), step, number, kept["attempt"], 1, started, result
            )
            deleted = {"team": team, "id": job, "worker": worker}
            entries.append(_of_call(call, line) | {"deleted": deleted})
    return [each | {"at": int(root["created_at"])} for each in entries]
