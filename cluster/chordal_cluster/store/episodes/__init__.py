"""Reads and forgets a team's episodes. Each is written by the step that ends its job."""

from collections.abc import Sequence

from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.memory import Episode

PAGE = 200


class Episodes:
    def __init__(self, connection: Connection, team: str) -> None:
        """`team` is its address. To `read`, its name will do."""
        self._run = connection.run
        self._team = team

    async def goals(self, scope: str | None, most: int | None) -> list[tuple[str, str]]:
        """The job and goal of each, newest first. No scope is a scope of its own."""
        found = await self._run("episodes/list", team=self._team, scope=scope, most=most or 0)
        return [(job, goal) for job, goal in found]

    async def read(self, jobs: Sequence[str], forget: bool = False) -> list[Episode]:
        rows = []
        for start in range(0, len(jobs), PAGE):
            page = list(jobs[start : start + PAGE])
            rows += await self._run("episodes/read", team=self._team, jobs=page)
        # Even with none left: an earlier try may have removed them from the primary alone.
        for start in range(0, max(len(jobs), 1), PAGE) if forget else ():
            page = list(jobs[start : start + PAGE])
            await self._run("episodes/forget", team=self._team, jobs=page)
        return [
            Episode.model_validate_json(row["record"]).model_copy(
                update={"lesson": row.get("lesson")}
            )
            for row in rows
        ]
