"""What an unfinished eval has done, kept in Redis so that it can go on after a kill."""

import json
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.store import ids
from chordal_cluster.store.redis.connection import FOREVER, Connection


@dataclass
class Progress:
    connection: Connection
    team: str
    name: str
    keep_days: int
    fields: dict[str, Any] = field(default_factory=dict)

    async def open(self, fresh: bool) -> None:
        stored = await self._run(forget=fresh, new_id=json.dumps(ids.fresh()))
        self.fields = {name: json.loads(text) for name, text in stored.items()}

    async def put(self, name: str, value: Any) -> None:
        self.fields[name] = value
        await self._run(fields={name: json.dumps(value)})

    async def forget(self) -> None:
        await self._run(forget=True)

    async def _run(self, **change: Any) -> Any:
        change |= {"team": self.team, "id": self.name, "keep_ms": self.keep_days * 86_400_000}
        return await self.connection.run("evals/progress", FOREVER, **change)
