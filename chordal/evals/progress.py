"""What an unfinished eval has done, kept in Redis so that it can go on after a kill."""

import json
from typing import Any

from chordal.service.new_jobs.submit import EVAL_DAYS
from chordal_cluster.store import ids
from chordal_cluster.store.redis.connection import FOREVER, Connection


class Progress:
    def __init__(self, connection: Connection, team: str, name: str) -> None:
        self._connection, self._team, self._name = connection, team, name
        self.fields: dict[str, Any] = {}

    async def open(self, fresh: bool) -> None:
        first = {"id": json.dumps(ids.fresh())}
        flat = await self._run(forget=fresh, unless_set=first, read=True)
        self.fields = {k: json.loads(v) for k, v in zip(flat[::2], flat[1::2], strict=True)}

    async def put(self, field: str, value: Any) -> None:
        self.fields[field] = value
        await self._run(fields={field: json.dumps(value)})

    async def forget(self) -> None:
        await self._run(forget=True)

    async def _run(self, **change: Any) -> Any:
        return await self._connection.run(
            "evals/progress",
            team=self._team,
            id=self._name,
            keep_ms=EVAL_DAYS * 86_400_000,
            patience=FOREVER,
            **change,
        )
