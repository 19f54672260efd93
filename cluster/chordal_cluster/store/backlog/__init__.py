"""Reads how busy the cluster is. Long lists come in pages, so that Redis is never held up."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.pages import pages
from chordal_cluster.store.processes import ProcessInfo
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import Row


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
        self._run, self._scan = connection.run, connection.scan

    async def processes(self) -> list[LiveProcess]:
        read, found = ProcessInfo.model_validate_json, await self._run("backlog/processes")
        return [LiveProcess(read(row["card"]), [*row["running"]], row.get("sick")) for row in found]

    async def backlog(self) -> Backlog:
        """Of every team, since one team's queues also take work as another's sub-team."""
        found: list[Row] = []
        for team in await self._run("jobs/teams"):
            held = await self._scan("backlog/held", team=team)
            # A scan may give a job twice.
            found += {(row["job"], row["queue"]): row for row in held}.values()
            found += await self._scan("backlog/unclaimed", team=team)
        backlog = Backlog(Counter(), {})
        for row in found:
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
        for page in pages(messages):
            found += await self._run("backlog/task_states", messages=page)
        return found
