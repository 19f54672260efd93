"""Waits for a time or for an event, and the events that are sent to a job."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from chordal_cluster import fingerprint, secrets
from chordal_cluster.store import ids, rows
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef, dumps
from chordal_schemas.journal import Result


@dataclass(eq=False)
class Awaited(Exception):
    """A wait that is not over. A tool raises it, and its work is parked until it is."""

    what: str
    """Ends the sentence "It waits", as `status` says it."""
    event: str | None
    number: int
    ends: int | None


async def look(
    lease: Lease, id: str, event: str | None, number: int, seconds: float | None
) -> dict[str, Any]:
    """The `number`th event of that name, with its data. Empty once the wait has lasted `seconds`.

    Until then it raises `Awaited`.
    """
    ms = None if seconds is None else round(seconds * 1000)
    said = await lease.write("waits/look", id=id, event=event, wanted=number, ms=ms)
    if "data" in said:
        return {"event": event, "number": number, "data": json.loads(said["data"])}
    if said["is_over"]:
        return {}
    parts = [f'for the event "{secrets.hide(event)}"'] if event else []
    if ends := said.get("ends"):
        parts.append(f"until {rows.moment(ends):%Y-%m-%d %H:%M} UTC")
    raise Awaited(", or ".join(parts), event, number, ends)


def next_number(results: Iterable[Result | None], event: str | None) -> int:
    """Of the event that a subtask has not had yet, given the results of its earlier waits."""
    had = (each.value for each in results if event and each and each.value)
    return 1 + max((int(each["number"]) for each in had if each.get("event") == event), default=0)


async def send(
    connection: Connection, root: JobRef, name: str, data: Any, id: str | None, by: str
) -> str | None:
    """Returns "stored", "taken" if `id` is another event's, or the state of a job that is over."""
    event: rows.Row = {"name": name, "data": dumps(data), "by": by, "id": id or ids.fresh()}
    event["digest"] = fingerprint.digest(name, data)
    said: str | None = await connection.run("waits/send", **root.arguments | event)
    return said
