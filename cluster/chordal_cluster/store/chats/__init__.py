"""Remembers which job answers a request in OpenAI's format, so that a retry starts no other."""

from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.quota import Quota
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.job import Usage
from chordal_schemas.records import Record

UNDELIVERED_SECONDS = 86_400
DELIVERED_SECONDS = 600


class Turn(Record):
    id: str
    thread: str
    usage_before: Usage


@dataclass(frozen=True)
class Chats:
    connection: Connection
    team: str
    request: str
    """A digest of who asks, and what."""

    async def _run(self, script: str, turn: Turn, **arguments: object) -> Any:
        given = {"team": self.team, "request": self.request, "turn": turn.model_dump_json()}
        return await self.connection.run(script, None, **given, **arguments)

    async def take_turn(self, new: Turn, is_retry: bool, quota: Quota | None) -> Turn:
        found = await self._run(
            "chats/take_turn", new, is_retry=is_retry, seconds=UNDELIVERED_SECONDS, quota=quota
        )
        if quota:
            quota.check(found)
        return Turn.model_validate_json(found)

    async def delivered(self, turn: Turn) -> None:
        await self._run("chats/delivered", turn, seconds=DELIVERED_SECONDS)
