"""Reads and forgets a team's episodes. Each is written by the step that ends its job."""

import functools
from collections.abc import Sequence

from chordal_cluster.store.pages import pages
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.memory import Episode

PAGE = 200


class Episodes:
    def __init__(self, connection: Connection, team: str) -> None:
        """`team` is its address. To `read`, its name will do."""
        self._run = functools.partial(connection.run, team=team)

    async def goals(self, scope: str | None, most: int | None) -> list[tuple[str, str]]:
        """The job and goal of each, newest first. No scope is a scope of its own."""
        found = await self._run("episodes/list", scope=scope, most=most or 0)
        return [(job, goal) for job, goal in found]

    async def read(self, jobs: Sequence[str], forget: bool = False) -> list[Episode]:
        rows = []
        for page in pages(jobs, PAGE):
            rows += await self._run("episodes/read", jobs=page)
        # Even with none left: an earlier try may have removed them from the primary alone.
        for page in ([*pages(jobs, PAGE)] or [()]) if forget else ():
            await self._run("episodes/forget", jobs=page)
        kept = ((Episode.model_validate_json(row["record"]), row.get("lesson")) for row in rows)
        return [episode.model_copy(update={"lesson": lesson}) for episode, lesson in kept]
