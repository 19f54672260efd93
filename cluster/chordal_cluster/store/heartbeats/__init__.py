"""What a process's heartbeat tells Redis. That child must stay small, so this imports little."""

from typing import NotRequired, TypedDict

from chordal_cluster.store.redis.connection import Connection


class Beat(TypedDict):
    process: str
    info: str
    """Its `ProcessInfo`, as JSON."""
    queues: list[str]
    slots: int


class Cause(TypedDict):
    """The code that may be to blame for a crash, and perhaps the very lease."""

    codes: list[str]
    token: NotRequired[str | None]
    ran_ms: NotRequired[int]


async def renew(connection: Connection, beat: Beat) -> None:
    await connection.run("heartbeats/renew", None, **beat)


async def report_end(connection: Connection, process: str, cause: Cause | None) -> None:
    await connection.run("processes/leave", patience=1, process=process, cause=cause)
