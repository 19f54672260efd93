"""Where a supervisor stops for a person. Each parks the turn, and returns on a later one."""

from collections.abc import Sequence
from typing import Any

from chordal_cluster import fingerprint
from chordal_cluster.store.lease import NewRequest
from chordal_cluster.store.rows import StoredSubtask
from chordal_schemas.journal import Resolution
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.text import clip, counted
from chordal_supervisor.model import review
from chordal_supervisor.turn import Turn

MOST_LISTED = 50


async def _resolution(turn: Turn, ask: NewRequest) -> Resolution:
    if ask.about not in turn.lease.resolutions:
        await turn.lease.ask(ask)
    return turn.lease.resolutions[ask.about]


def plan_shown(turn: Turn, about: str) -> Any:
    """The plan that a person was asked about, if any. It is the only one that may run."""
    return asked.arguments if (asked := turn.lease.requests.get(about)) else None


async def plan_refusal(turn: Turn, subtasks: Sequence[PlannedSubtask], about: str) -> str | None:
    """Why the plan may not run, or null if it may."""
    asked = about in turn.lease.requests
    if not (asked or turn.spec.approve_plan or await _was_refused(turn, subtasks)):
        return None
    lines = [
        f"  {each.id} → {each.worker}: {clip(each.instruction, 200)}"
        + (f" (after {', '.join(each.after)})" if each.after else "")
        for each in subtasks[:MOST_LISTED]
    ]
    if len(subtasks) > MOST_LISTED:
        lines.append(f"  and {len(subtasks) - MOST_LISTED:,} more")
    text = "\n".join([f"Run this plan of {counted(len(subtasks), 'subtask')}?", *lines])
    whole = {"subtasks": [each.model_dump(exclude_defaults=True) for each in subtasks]}
    ask = NewRequest(about, "approval", text, "delegate", whole, turn.spec.approval_expires)
    said = await _resolution(turn, ask)
    if said.verdict == "approved":
        return None
    if said.verdict == "expired":
        return "The plan was not approved in time."
    return f"A person rejected the plan. {said.text}".strip()


async def _was_refused(turn: Turn, subtasks: Sequence[PlannedSubtask]) -> bool:
    def gist(plan: list[dict[str, Any]]) -> list[str]:
        fields = ("worker", "instruction", "input", "files")
        return sorted(fingerprint.digest([each.get(name) for name in fields]) for each in plan)

    refused = [
        (ask.arguments or {}).get("subtasks") for ask in await turn.lease.refused("delegate")
    ]
    if not (plans := [gist(each) for each in refused if isinstance(each, list)]):
        return False
    return gist([each.model_dump(exclude_defaults=True) for each in subtasks]) in plans


async def answer(turn: Turn, question: str, about: str) -> str:
    said = await _resolution(turn, NewRequest(about, "question", question))
    if said.verdict == "answered":
        return f"The answer is: {said.text}"
    return f"The person declined to answer. {said.text}".strip()


async def escalate(turn: Turn, worn: Sequence[StoredSubtask], about: str) -> Resolution:
    text = review.escalation(turn.history, worn)
    return await _resolution(turn, NewRequest(about, "escalation", text))
