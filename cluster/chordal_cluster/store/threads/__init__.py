"""Reads a thread's earlier turns from their own jobs, so that a deleted one is gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster.store import ids
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.proposals import NewRequest
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_schemas.errors import DamagedError, NotFoundError
from chordal_schemas.job import JobSummary, Verdict
from chordal_schemas.records import Record
from chordal_schemas.submission import JobSettings, Submission

LATEST = 40


class EarlierTurn(Record):
    id: str
    goal: str
    waited: bool
    """It asked a person something, and has ended."""
    is_staffs: bool = False


@dataclass(frozen=True)
class OtherTurnRequest:
    """A request of another turn that is open, or was decided too late for this one to know."""

    id: str
    goal: str
    request: NewRequest
    verdict: Verdict | None

    @property
    def can_be_withdrawn(self) -> bool:
        return self.verdict is None and self.request.kind == "approval"

    @property
    def status(self) -> str:
        if self.verdict is None:
            return "it still waits for a person"
        return "it has just expired" if self.verdict == "expired" else f"it was just {self.verdict}"


async def _read(claim: Claim, script: str, **arguments: Any) -> Any:
    lease = claim.lease
    return await lease.read(script, team=lease.home, job=lease.root, most=LATEST, **arguments)


async def asked_in_other_turns(claim: Claim) -> list[OtherTurnRequest]:
    if claim.settings.thread is None:
        return []
    found = await _read(claim, "threads/requests", since_last_turn=claim.settings.own_history)
    return [
        OtherTurnRequest(
            row["id"],
            row["goal"],
            NewRequest.read("", row["body"], kind=row["kind"]),
            row.get("verdict"),
        )
        for row in found
    ]


async def same_in_other_turn(claim: Claim, digests: Sequence[str]) -> OtherTurnRequest | None:
    for each in await asked_in_other_turns(claim):
        if each.request.proposal and set(each.request.proposal.digests) & set(digests):
            return each
    return None


async def earlier(claim: Claim) -> tuple[int, list[EarlierTurn]]:
    """How many turns came before the job's own, and the latest of them, newest first."""
    if claim.settings.thread is None:
        return 0, []
    found = await _read(claim, "threads/earlier")
    return found["count"], [EarlierTurn(**each) for each in found["latest"]]


async def earlier_turns(claim: Claim) -> list[JobRef]:
    return [JobRef(claim.lease.home, each.id) for each in (await earlier(claim))[1]]


async def inherit(claim: Claim, submission: Submission, settings: JobSettings) -> None:
    given, own = (each.model_dump_json(exclude_defaults=True) for each in (submission, settings))
    await claim.lease.write("threads/inherit", submission=given, setting=own)


async def with_files(claim: Claim) -> list[StoredJob]:
    """The latest earlier turn that has files, then those that changed some after it began."""
    found = [await load(claim, name, True) for name in await _read(claim, "threads/with_files")]
    return [each for each in found if each]


async def load(claim: Claim, job: str, subtasks: bool = False) -> StoredJob | None:
    try:
        return await claim.jobs.load(JobRef(claim.lease.home, job), subtasks)
    except (NotFoundError, DamagedError):
        return None


async def ends(
    connection: Connection, team: str, turns: Sequence[JobSummary]
) -> list[tuple[str, str]]:
    """For the thread of each of these, the id of its last turn and the goal of its first."""
    named = [ids.of_thread(each.scope, each.thread or "") for each in turns]
    found = await connection.run("threads/ends", team=team, threads=named)
    return [(each["last"], each["goal"]) for each in found]
