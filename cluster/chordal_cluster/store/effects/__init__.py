"""The one record of effects that a job shares with its sub-teams, forks, follow-ups and thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from chordal_cluster import fingerprint
from chordal_cluster.store import rows
from chordal_cluster.store.journal import EffectEnded, Journal
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.proposals import Proposal
from chordal_cluster.store.rows import StoredEffect, dumps
from chordal_schemas import events
from chordal_schemas.effects import Earlier
from chordal_schemas.events import Event
from chordal_schemas.job import Effect
from chordal_schemas.journal import Entry
from chordal_schemas.text import excerpt

LONGEST_WAIT = 30
"""Seconds after which work that waits for an effect looks again. It is woken long before."""


@dataclass(frozen=True)
class Query:
    digests: Sequence[str]
    tool: str | None = None
    declared: bool = False
    """Otherwise, of the calls outside its line, only those that were rejected are found."""
    lines: Sequence[str] = ()
    """Subtasks of a sub-team's earlier jobs that may be this one under another id."""


@dataclass(frozen=True)
class Found:
    query: Query
    record: list[Earlier]
    version: str
    backup: int | None = None
    """When the one was taken that the job is restored from. The record lacks what came after."""

    def new_key(self, line: str, digest: str) -> str:
        """The same if the call is made again because Redis lost the first, or it had no effect."""
        used = [each for each in self.record if each.same and each.state in ("done", "unknown")]
        count = sum(each.where != "family" for each in used)
        while (key := fingerprint.digest(line, digest, count)) in {each.key for each in used}:
            count += 1
        return key


async def look_up(
    lease: Lease, query: Query, digest_of: Callable[[dict[str, Any]], str] | None = None
) -> Found:
    """`digest_of` gives the digest of any arguments of the tool, for entries that lack theirs."""
    row = await lease.read("effects/look_up", query=query)
    if "unindexed" in row and digest_of:
        entries = [
            {"number": each.number, "digests": [*map(digest_of, each.spellings)]}
            for each in await read(lease, *row["unindexed"])
        ]
        await lease.read("effects/index", tool=query.tool, entries=entries)
        row = await lease.read("effects/look_up", query=query)
    return Found(
        query, [Earlier(**each) for each in row["found"]], row["version"], row.get("backup")
    )


async def read(lease: Lease, *numbers: int) -> list[StoredEffect]:
    return [*map(parse, await lease.read("effects/read", numbers=numbers))]


async def for_prompt(
    lease: Lease, lines: Sequence[str], tools: Sequence[str], most: int
) -> list[StoredEffect]:
    found = await lease.read("effects/for_prompt", lines=lines, tools=tools, most=most)
    return [*map(parse, found)]


async def start(
    journal: Journal,
    found: Found,
    proposal: Proposal,
    *entries: Entry,
    key: str | None = None,
    again: int | None = None,
    supersedes: Sequence[int] = (),
    approval: str | None = None,
    event: Event | None = None,
) -> int | None:
    """Returns the effect's number, or 0 if the call is no effect.

    Null means that it must not run: the job is paused, or the record is no longer as `found`.
    `approval` is the subject of the request that let it run.
    """
    given: rows.Row = {"query": found.query, "version": found.version, "call": proposal.content()}
    given["entry"] = proposal.entry() | {"key": key, "keyed": key is not None}
    given["entries"] = [entry.model_dump_json() for entry in entries]
    given["event"] = event and events.stored(event)
    given.update(again=again, supersedes=supersedes, request=approval)
    said = await journal.lease.write("effects/start", **given)
    if said in ("refused", "changed"):
        return None
    journal.extend(entries)
    return int(said)


def ended(number: int, state: str, text: str, **more: Any) -> EffectEnded:
    return EffectEnded(number, state, dumps({"text": text} | more))


async def wait_for(lease: Lease, effect: Earlier) -> NoReturn:
    await lease.park("the same call is still running", LONGEST_WAIT, effect=effect.number)


def parse(row: rows.Row) -> StoredEffect:
    call, result = rows.loads(row.get("call"), {}), rows.loads(row.get("result"), {})
    has_error = row["state"] in ("failed", "unknown") and result
    shown = Effect(
        **{name: row.get(name) for name in ("tool", "worker", "job", "state")},
        subtask=row.get("subtask", ""),
        arguments=call.get("arguments"),
        at=rows.moment(row["at"]),
        error=excerpt(result["text"], 2000) if has_error else None,
    )
    spellings = call.get("given"), call.get("original")
    in_line = row.get("in_line", False)
    return StoredEffect(shown, row["number"], row.get("source"), *spellings, result, in_line)
