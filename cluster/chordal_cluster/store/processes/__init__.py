"""The registry of running processes, their lanes, and the reconciler's step."""

from collections.abc import Mapping, Sequence
from typing import Literal

from chordal_cluster.store.redis import scripts
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.records import Record


class ProcessInfo(Record):
    """What a supervisor or worker process says of itself."""

    id: str
    role: Literal["supervisor", "worker"]
    host: str
    pid: int
    started: float
    queues: list[str]
    slots: int
    fingerprint: str = ""
    lane: str | None = None
    format: int = scripts.FORMAT
    """A migration to a later one waits until the process has stopped."""


class Processes:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run
        self._diagnose = connection.diagnose

    @property
    def are_stranded(self) -> bool:
        """Redis will not come back, so no process can finish its step."""
        return self._diagnose() is not None

    async def report_health(self, process: str, fault: str | None) -> None:
        await self._run("processes/set_health", process=process, fault=fault)

    async def isolate(self, codes: Sequence[str], proven: bool) -> None:
        await self._run("processes/isolate", codes=codes, proven=proven)

    async def clear_suspicion(self, code: str) -> None:
        await self._run("processes/clear_suspicion", code=code)

    async def is_isolated(self, code: str) -> bool:
        return bool(await self._run("processes/is_isolated", code=code))

    async def tokens(self, process: str) -> set[str]:
        return set(await self._run("processes/tokens", process=process))

    async def release(self, process: str, tokens: set[str]) -> None:
        await self._run("processes/release", process=process, tokens=tokens)

    async def forget(self, process: str) -> None:
        await self._run("processes/leave", process=process)

    async def read(self, patience: float | None = None) -> tuple[list[ProcessInfo], dict[str, str]]:
        """Every process's info, and each open lane's owner."""
        found = await self._run("processes/list", patience)
        return [*map(ProcessInfo.model_validate_json, found["cards"])], dict(found["lanes"])

    async def open_lane(self, lane: str, owner: str, jobs: Sequence[JobRef]) -> None:
        await self._run("processes/open_lane", lane=lane, owner=owner, jobs=jobs)

    async def close_lane(self, lane: str, queues: Sequence[str]) -> None:
        await self._run("processes/close_lane", lane=lane, queues=queues)

    async def register_team(self, home: str, roster: Sequence[str]) -> int:
        """Record a version of a team. A version that Redis saw later has a higher number."""
        return int(await self._run("processes/register_team", team=home, roster=roster))

    async def newer_roles(self, home: str, version: int, roles: Sequence[str]) -> list[str]:
        return [*await self._run("processes/newer_roles", team=home, version=version, roles=roles)]

    async def sweep(
        self, home: str, version: int, workers: Mapping[str, Sequence[str]]
    ) -> tuple[float, str]:
        """Do what is due for one team. `workers` has its roles, and those of its sub-teams.

        Returns the seconds until the next sweep, and the channel that asks for an earlier one.
        """
        known = {team: dict.fromkeys(roles, True) for team, roles in workers.items()}
        team = {"home": home, "version": version, "workers": known}
        found = await self._run("processes/reconcile", None, sweeping=True, **team)
        return found["ms"] / 1000, found["channel"]
