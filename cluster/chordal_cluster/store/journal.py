"""Appends to a journal: the finished steps of an attempt, which are also its transcript."""

from typing import Any

from chordal_cluster.store.lease import Lease
from chordal_schemas import events
from chordal_schemas.events import Event
from chordal_schemas.journal import Entry, Opening, Result


async def record(
    lease: Lease,
    *entries: Entry,
    event: Event | None = None,
    heard: int | None = None,
    effect: dict[str, Any] | None = None,
) -> None:
    """`heard` is how many of the messages that wait for this work the entries hold.

    `effect` says how an effect has ended. See `effects.ended`.
    """
    await lease.write(
        "journal/append",
        entries=[*filter(None, [lease.unstored]), *(entry.model_dump_json() for entry in entries)],
        progress=any(isinstance(entry, Result) for entry in entries),
        event=event and events.stored(event),
        heard=heard,
        effect=effect,
    )
    lease.journal += entries
    lease.unstored = None


def begin_conversation(lease: Lease, opening: Opening) -> None:
    """Open a conversation. It is stored with its first call, and until then is not missed."""
    lease.journal.append(opening)
    lease.unstored = opening.model_dump_json()
