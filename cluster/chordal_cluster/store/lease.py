"""The right to do one piece of work, and every write that needs it."""

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from chordal_cluster import secrets
from chordal_cluster.stopwatch import Stopwatch
from chordal_cluster.store import blobs, ids, rows
from chordal_cluster.store.jobs import Jobs, new_job_fields, read_entries, written_by_chordal
from chordal_cluster.store.message import Message
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import FormatError
from chordal_schemas.job import RequestKind, ToolUse
from chordal_schemas.journal import Entry, Opening, Resolution, Result
from chordal_schemas.memory import Episode
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import excerpt

CACHE_DAYS = 30
LONGEST_ERROR = 8000
NEEDS_NEWER_CHORDAL = "It waits for a process with a newer Chordal, which can read its work."
REQUEST_BODY = ("kind", "text", "tool", "arguments", "given")


class LeaseEnded(Exception):
    """The work was handed back or taken away, unfinished. It goes on from its journal."""


@dataclass(frozen=True)
class Claimant:
    process: str
    homes: Sequence[str]
    """The teams whose jobs it works on."""
    code: str = ""
    """A digest of its team's code."""


@dataclass(frozen=True)
class NewRequest:
    """A request to open. `about` names its subject within this piece of work."""

    about: str
    kind: RequestKind
    text: str
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """As the person is shown them."""
    expires: float | None = None
    given: dict[str, Any] | None = None
    """As the model gave them, without defaults. Null in format 1, which showed no defaults."""

    @classmethod
    def read(cls, about: str, body: str) -> "NewRequest":
        return cls(about, **{k: v for k, v in json.loads(body).items() if k in REQUEST_BODY})


@dataclass(frozen=True)
class ChordSlot:
    """A subtask's place in a chord."""

    number: int
    dependents: list[int]
    unmet: int
    new: PlannedSubtask | None = None
    """Null for a subtask that is reopened. The remaining fields go with a new one."""
    key: str = ""
    needs: Sequence[tuple[str, int]] = ()
    lineage: Sequence[int] = ()


@dataclass(frozen=True)
class SubtaskResult:
    """What a subtask made."""

    output: Any
    changes: str | None = None
    """The blob that holds its changes to files."""
    changed: Sequence[str] = ()
    """The first few of their paths."""


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Lease:
    """Holds the work as it was when claimed. Once the lease has gone, every write raises."""

    def __init__(
        self,
        connection: Connection,
        token: str,
        row: dict[str, Any],
        unwilling: Callable[[], str | None],
    ) -> None:
        self.connection = connection
        self.jobs = Jobs(connection)
        self.token = token
        self.message = Message(**row["message"])
        self.job = self.message.ref
        self.home: str = row["home"]
        self.root: str = row["root"]
        self.depth = int(row["depth"])
        self.job_settings = JobSettings.model_validate_json(row["setting"])
        self.scope_id = ids.of_scope(self.home, self.job_settings.scope)
        self.model: str | None = row.get("model", self.job_settings.model)
        """The job's default, which a resume may have changed."""
        self.limits = Limits.model_validate_json(row["limits"])
        self.attempt = int(row["attempt"])
        self.journal = read_entries(row["journal"])
        self.resolutions = {
            about: Resolution(**said)
            for about, said in rows.loads(row.get("resolutions"), {}).items()
        }
        self.requests = {
            about: NewRequest.read(about, body) for about, body in dict(row["requests"]).items()
        }
        """What this attempt has asked. Code that resumes goes by these, and decides nothing."""
        self.isolate = "isolate" in row
        """It, or its worker, was in crashes, so its code should run where it can harm no other."""
        self.code: str = row["code"]
        """Names this version of its worker's code."""
        self.revived = "revived" in row
        self.reflecting = "reflecting" in row
        self.subtask = PlannedSubtask(**rows.loads(row.get("spec"), {}))
        self.input = rows.loads(row.get("input"))
        self.results = {name: json.loads(output) for name, output in row["results"]}
        self.lineage: list[int] = rows.loads(row.get("lineage"), [])
        self.key: str = row.get("key", "")
        self.feedback: str | None = row.get("feedback")
        self.tries_used = self.attempt - int(row.get("tries_from", 0))
        self.child = rows.child_of(row)
        self.child_attempt = int(row.get("child_attempt", 0))
        self.round = int(row.get("round", 0))
        self.start: str | None = row.get("start")
        """The blob that lists the changes to files from earlier rounds."""
        self.after_changes = "has_changes" in row and "needs" in row
        self.stopwatch = Stopwatch(int(row.get("ran_ms", 0)) / 1000)
        self.tools: list[ToolUse] = []
        """Stored when the lease ends."""
        self.ending = False
        self.unstored: str | None = None
        self._unwilling = unwilling
        """Says why the process wants no work, if it wants none."""
        self._paused = False
        self._writes = 0
        self._turn = asyncio.Lock()

    @classmethod
    async def claim(
        cls,
        connection: Connection,
        claimant: Claimant,
        job: JobRef,
        number: int,
        chord: str | None,
        unwilling: Callable[[], str | None] = lambda: None,
    ) -> "Lease | None":
        token = ids.fresh()
        row = await connection.run(
            "leases/claim",
            team=job.team,
            job=job.id,
            number=number,
            chord=chord,
            process=claimant.process,
            homes=dict.fromkeys(claimant.homes, True),
            code=claimant.code,
            token=token,
        )
        try:
            with written_by_chordal():
                return None if row is None else cls(connection, token, row, unwilling)
        except FormatError:
            work: dict[str, Any] = {"team": job.team, "job": job.id, "number": number}
            await connection.run("leases/defer", token=token, reason=NEEDS_NEWER_CHORDAL, **work)
            return None

    def given(self) -> list[object]:
        """All that this work has been told."""
        told = [self.subtask, self.input, self.results, self.job_settings, self.feedback]
        return [*told, self.resolutions, self.journal]

    async def write(self, script: str, raw: Sequence[bytes] = (), **arguments: Any) -> Any:
        with self.stopwatch.stopped():
            async with self._turn:
                self._writes += 1
                result, _ = await self.connection.run_raw(
                    script,
                    raw,
                    team=self.job.team,
                    job=self.job.id,
                    number=self.message.number,
                    token=self.token,
                    serial=self._writes,
                    **arguments,
                )
        if result == "lost":
            raise LeaseEnded("its lease is gone")
        self._paused = self._paused or result in ("paused", "refused")
        return result

    async def _end(self, script: str, **arguments: Any) -> Any:
        self.ending = True
        tools = dumps([each.model_dump() for each in self.tools]) if self.tools else None
        ran_ms = round(self.stopwatch.used * 1000)
        if arguments.get("error"):
            arguments["error"] = excerpt(secrets.hide(arguments["error"]), LONGEST_ERROR)
        return await self.write(script, ran_ms=ran_ms, tools=tools, **arguments)

    @property
    def must_stop(self) -> bool:
        return self._paused or bool(self._unwilling())

    async def stop_if_asked(self) -> None:
        """Call between steps: hands the work back if its job is paused or its process unwilling."""
        if reason := "the job is paused" if self._paused else self._unwilling():
            await self.park(reason)

    async def record(
        self, *entries: Entry, event: dict[str, Any] | None = None, unless_paused: bool = False
    ) -> bool:
        """Append to the journal. Returns false if that was refused because of a pause."""
        said = await self.write(
            "journal/append",
            entries=[entry.model_dump_json() for entry in entries],
            progress=any(isinstance(entry, Result) for entry in entries),
            event=event,
            unless_paused=unless_paused,
        )
        if said != "refused":
            self.journal += entries
        return bool(said != "refused")

    def begin(self, opening: Opening) -> None:
        """Open a conversation. It is stored with its first call, and until then is not missed."""
        self.journal.append(opening)
        self.unstored = opening.model_dump_json()

    async def park(self, reason: str, seconds: float = 0, **until: Any) -> NoReturn:
        """`until` may say what it waits for instead of a time. See park.lua."""
        await self._end("leases/park", reason=reason, delay_ms=round(seconds * 1000), **until)
        raise LeaseEnded(reason)

    async def defer(self, reason: str, seconds: float | None = None) -> NoReturn:
        """Leave the work to another process. `status` shows the reason until one takes it."""
        await self._end("leases/defer", reason=reason, ms=seconds and seconds * 1000)
        raise LeaseEnded(reason)

    async def ask(self, *asks: NewRequest) -> NoReturn:
        """Park until a person answers. The answer is then in `resolutions`."""
        requests = [
            {
                "id": ids.fresh(),
                "about": ask.about,
                "kind": ask.kind,
                "expires_ms": ask.expires and round(ask.expires * 1000),
                "body": dumps({k: getattr(ask, k) for k in REQUEST_BODY}),
            }
            for ask in asks
        ]
        await self._end("requests/open", requests=requests)
        raise LeaseEnded("it waits for a person")

    async def refused(self, tool: str) -> list[NewRequest]:
        """The approvals of `tool` that were rejected, or expired, in the whole job."""
        with self.stopwatch.stopped():
            bodies = await self.connection.run(
                "requests/read_refused", team=self.home, job=self.root
            )
        return [ask for body in bodies if (ask := NewRequest.read("", body)).tool == tool]

    async def retry(self, error: str, seconds: float) -> NoReturn:
        await self._end("subtasks/retry", error=error, delay_ms=round(seconds * 1000))
        raise LeaseEnded("it will be tried again")

    async def spawn(self, team: str, submission: Submission, job_settings: JobSettings) -> NoReturn:
        fields = new_job_fields(submission, job_settings, self.key, self.depth + 1)
        await self._end("subtasks/start_sub_job", child_team=team, child=ids.fresh(), fields=fields)
        raise LeaseEnded("its sub-team is at work")

    async def keep(self, wanted: Iterable[str], read: Callable[[str], bytes] | None) -> bool:
        """Make blobs the job's own. False if Redis lacks some, and there is no way to `read`."""
        for page in blobs.pages(list(wanted)):
            missing = list(await self.write("blobs/keep", ids=page))
            if missing and read is None:
                return False
            for batch in blobs.batches(missing, read) if read else ():
                await self.write("blobs/keep", list(batch.values()), ids=list(batch))
        return True

    def _cache_entry(self, cache_id: str) -> dict[str, Any]:
        return {"id": cache_id, "scope_id": self.scope_id, "ms": CACHE_DAYS * 86_400_000}

    async def cached(self, cache_id: str) -> SubtaskResult | None:
        entry = self._cache_entry(cache_id)
        found = await self.connection.run(
            "subtasks/read_cache", team=self.job.team, job=self.job.id, cache=entry
        )
        return None if found is None else SubtaskResult(**json.loads(found))

    async def succeed(
        self, result: SubtaskResult, cache_id: str | None = None, cached: bool = False
    ) -> None:
        cache = cache_id and self._cache_entry(cache_id) | {"result": dumps(vars(result))}
        fields = {
            "output": dumps(result.output),
            "cached": int(cached) or None,
            "changes": result.changes,
            "changed": dumps(result.changed) if result.changed else None,
        }
        await self._end("subtasks/settle", fields=fields, cache=cache)

    async def fail(self, error: str, fatal: bool = False, resumable: bool = False) -> None:
        """With `resumable`, resuming the job goes on with this attempt rather than a new one."""
        fields = {"fatal": int(fatal) or None, "resumable": int(resumable) or None}
        await self._end("subtasks/settle", error=error, fields=fields)

    async def open_chord(
        self, chord: str, chord_key: str, slots: Sequence[ChordSlot], start: str | None = None
    ) -> bool:
        """End the supervisor's turn. Returns false, and does not, if `subtasks` leaves no room."""
        said = await self._end(
            "rounds/open_chord",
            chord=chord,
            chord_key=chord_key,
            start=start,
            new_round=slots[0].new is not None,
            subtasks=[_slot_fields(slot) for slot in slots],
        )
        self.ending = bool(said != "full")
        return self.ending

    async def finish(
        self,
        answer: Any = None,
        error: str | None = None,
        fatal: bool = False,
        episode: Episode | None = None,
        reflect: bool = False,
    ) -> None:
        """With `reflect`, the supervisor gets one more turn, to draw a lesson for the episode."""
        fields = {"answer": dumps(answer), "fatal": int(fatal) or None}
        kept = episode and {"goal": episode.goal, "record": episode.model_dump_json()}
        await self._end(
            "rounds/finish_job",
            error=error,
            fields=fields,
            episode=kept and kept | {"reflect": reflect},
        )

    async def learn(self, lesson: str | None) -> None:
        await self._end("rounds/finish_job", lesson=lesson)


def _slot_fields(slot: ChordSlot) -> dict[str, Any]:
    fields = {"dependents": " ".join(map(str, slot.dependents)), "unmet": slot.unmet}
    if slot.new is None:
        return {"number": slot.number, "fields": fields}
    fields |= {
        "id": slot.new.id,
        "worker": slot.new.worker,
        "spec": slot.new.model_dump_json(exclude={"input"}, exclude_defaults=True),
        "input": None if slot.new.input is None else dumps(slot.new.input),
        "key": slot.key,
        "needs": dumps(slot.needs) if slot.needs else None,
        "lineage": dumps(slot.lineage) if slot.lineage else None,
    }
    reason = slot.new.reason or "The plan gives it to this worker."
    redo = {"redo": slot.new.redo, "replaces": slot.lineage[-1] if slot.lineage else None}
    return {"number": slot.number, "fields": fields, "reason": reason} | redo
