"""Lets an agent wait for an event or for a time. Its subtask holds no slot meanwhile."""

from chordal_cluster import fingerprint
from chordal_cluster.steps.tools import Output
from chordal_cluster.store import waits
from chordal_cluster.store.tool_history import ToolHistory
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import as_text
from chordal_worker_pool.worker import Attempt


async def wait(attempt: Attempt, event: str | None = None, seconds: float | None = None) -> Output:
    """Wait until an event is sent to this job, or until some time has passed.

    Args:
        event: The event's exact name. Leave it out to wait only for the time.
        seconds: How long to wait at most. Leave it out to wait for the event without end.
    """
    event = size_limits.event_name(event) if event else None
    seconds = None if seconds is None else size_limits.wait_seconds(seconds)
    if event is None and seconds is None:
        raise InputError("Give an `event`, or `seconds`, or both.")
    journal = attempt.journal
    calls = ToolHistory(journal).update().of_attempt(journal.attempt)
    earlier = (each.result for each in calls if each.step < calls[-1].step)
    own = fingerprint.digest(calls[-1].step, event, seconds)
    got = await waits.look(attempt.lease, own, event, waits.next_number(earlier, event), seconds)
    if not got:
        return Output("The time is up, and the event has not come." if event else "The time is up.")
    text = "The event has come." + (
        f" Its data: {as_text(got['data'])}" * (got["data"] is not None)
    )
    return Output(text, value=got | {"data": None})
