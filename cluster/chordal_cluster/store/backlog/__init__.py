"""Reads how busy the cluster is. Long lists come in pages, so that Redis is never held up."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.processes import ProcessInfo
from chordal_cluster.store.redis.connection import Connection

PAGE = 500


@dataclass(frozen=True)
class LiveProcess:
    info: ProcessInfo
    running: list[str]
    """The queue of each piece of work that it holds."""
    sick: str | None
    """Why it takes no work."""

    @property
    def complaint(self) -> str | None:
        return self.sick and f"{self.info.id} takes no work: {self.sick}."

    @property
    def queues(self) -> list[str]:
        """Without its lane, if it has one."""
        lane = f".{self.info.lane}" if self.info.lane else ""
        return [queue.removesuffix(lane) for queue in self.info.queues]


@dataclass(frozen=True)
class Backlog:
    """By queue."""

    sizes: Counter[str]
    longest_waits: dict[str, float]


class ClusterLoad:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def processes(self) -> list[LiveProcess]:
        return [
            LiveProcess(
                ProcessInfo.model_validate_json(row["card"]), list(row["running"]), row.get("sick")
            )
            for row in await self._run("backlog/processes")
        ]

    async def backlog(self) -> Backlog:
        """Of every team, since one team's queues also take work as another's sub-team."""
        teams = list(await self._run("jobs/teams"))
        # A scan may give a job twice.
        held = {(row["job"], row["queue"]): row for row in await self._scan("backlog/held", teams)}
        backlog = Backlog(Counter(), {})
        for row in [*held.values(), *await self._scan("backlog/unclaimed", teams)]:
            queue = row["queue"]
            backlog.sizes[queue] += row.get("waiting", 0)
            longest = max(backlog.longest_waits.get(queue, 0), row["ms"] / 1000)
            backlog.longest_waits[queue] = longest
        return backlog

    async def totals(self, team: str) -> Counter[str]:
        found = dict(await self._run("backlog/totals", team=team))
        return Counter({name: int(value) for name, value in found.items()})

    async def fates(self, messages: list[dict[str, Any]]) -> list[str]:
        """The state of the subtask that each of these tasks' arguments names."""
        found: list[str] = []
        for start in range(0, len(messages), PAGE):
            found += await self._run("backlog/task_states", messages=messages[start : start + PAGE])
        return found

    async def _scan(self, script: str, teams: list[str]) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for team in teams:
            cursor = None
            while cursor != "0":
                page = await self._run(script, team=team, cursor=cursor or "0")
                found += page["found"]
                cursor = page["cursor"]
        return found
