"""Tells an agent that it is near its `steps` limit, so that it can hand its work over."""

import itertools

from chordal_cluster.store.claims import Claim
from chordal_cluster.store.journal import Journal
from chordal_schemas.journal import Note, Reply
from chordal_schemas.text import counted
from chordal_worker_pool.failures import SubtaskFailed

UNFINISHED = "UNFINISHED"
FIRST_WARNING = 3
"""Steps before the limit. Under a low limit, only the last step gets a warning."""


def is_handover(reply: Reply | None) -> bool:
    return bool(reply and not reply.calls and reply.text.lstrip(" \n*#").startswith(UNFINISHED))


async def before_call(claim: Claim, steps: int, last: Reply | None) -> None:
    """Raises if the agent must stop. `steps` is how many it has used."""
    limit = claim.limits.tightest("steps")
    left = limit.value - steps
    handed_over = last is not None and is_handover(last) and claim.journal[-1] is last
    if left <= 0 or (handed_over and left < FIRST_WARNING):
        text = f"It did not finish within the {limit}. "
        text += "Give it less to do, or resume the job with a higher limit."
        if last and handed_over and not claim.lease.private:
            text += f"\nIt says: {last.text.strip()}"
        higher = claim.limits.higher("steps", limit.value + 1)
        raise SubtaskFailed(text, resumable=True, higher_limits=higher)
    if handed_over:
        text = f"You have {counted(left, 'step')} left, so go on with the work."
    elif steps and (left == 1 or (left == FIRST_WARNING and steps > left)):
        text = (
            f"You are near your steps limit: {counted(left, 'step')} left, and the last must call "
            f"no tool. If you cannot finish, start that reply with {UNFINISHED}, and say what is "
            "done and what is left. Your edits are kept for whoever goes on."
        )
    else:
        return
    since_reply = itertools.takewhile(lambda e: not isinstance(e, Reply), reversed(claim.journal))
    if not any(isinstance(each, Note) and each.reason == "steps" for each in since_reply):
        await claim.journal.note("steps", text)


def was_warned(journal: Journal) -> bool:
    notes = (each for each in journal if isinstance(each, Note))
    return any((each.reason, each.attempt) == ("steps", journal.attempt) for each in notes)
