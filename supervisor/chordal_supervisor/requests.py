"""Where a supervisor stops for a person. Each parks the work, and returns on a later claim."""

from collections.abc import Sequence
from typing import Any

from chordal_cluster.earlier_work import accounts
from chordal_cluster.store import call_digests, effects
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.effects import Query
from chordal_cluster.store.proposals import NewRequest, Proposal
from chordal_cluster.store.requests import ask_person
from chordal_cluster.store.rows import StoredSubtask
from chordal_schemas.journal import Resolution
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.text import as_text, clip, counted
from chordal_supervisor.supervisor import Supervisor

MOST_LISTED = 50


async def _resolution(claim: Claim, ask: NewRequest) -> Resolution:
    if ask.about not in claim.journal.resolutions:
        await ask_person(claim.lease, ask)
    return claim.journal.resolutions[ask.about]


def plan_shown(claim: Claim, about: str) -> Any:
    """The plan that a person was asked about, if any. It is the only one that may run."""
    return asked.arguments if (asked := claim.journal.requests.get(about)) else None


async def plan_refusal(
    supervisor: Supervisor, subtasks: Sequence[PlannedSubtask], count: int, about: str
) -> str | None:
    """Why the plan may not run, or null if it may. `count` includes the items of its `each`."""
    must_ask = about in supervisor.journal.requests or supervisor.spec.approve_plan
    if not (must_ask or supervisor.work.family_has_effects):
        return None
    planned = [each.model_dump(exclude_defaults=True) for each in subtasks]
    digests = [call_digests.of_plan(planned)]
    if not (must_ask or (await effects.look_up(supervisor.lease, Query(digests))).record):
        return None
    lines = [
        f"  {each.id} → {each.worker}: {clip(each.instruction, 200)}"
        + (f" (for each of {each.each})" if each.each else "")
        + (f" (after {', '.join(each.after)})" if each.after else "")
        for each in subtasks[:MOST_LISTED]
    ]
    if len(subtasks) > MOST_LISTED:
        lines.append(f"  and {len(subtasks) - MOST_LISTED:,} more")
    text = "\n".join([f"Run this plan of {counted(count, 'subtask')}?", *lines])
    whole, expires = {"subtasks": planned}, supervisor.spec.approval_expires
    proposal = Proposal(digests)
    ask = NewRequest(about, "approval", text, "delegate", whole, expires, proposal=proposal)
    said = await _resolution(supervisor, ask)
    if said.verdict == "approved":
        return None
    if said.verdict == "expired":
        return "The plan was not approved in time."
    if said.verdict == "withdrawn":
        return f"The plan was withdrawn. {said.text}".strip()
    return f"A person rejected the plan. {said.text}".strip()


async def answer(claim: Claim, question: str, about: str) -> str:
    said = await _resolution(claim, NewRequest(about, "question", question))
    if said.as_staff and claim.settings.scope and claim.settings.thread:
        return f"The answer is from {said.by} ({accounts.STAFF}): {said.text}"
    if said.verdict == "answered":
        return f"The answer is: {said.text}"
    return f"The person declined to answer. {said.text}".strip()


async def escalate(supervisor: Supervisor, redone: list[StoredSubtask], about: str) -> Resolution:
    history, lines = supervisor.history, []
    for subtask in redone[:10]:
        tried = [history.numbered(number).shown for number in (*subtask.lineage, subtask.number)]
        lines.append(f'"{tried[0].id}" has not succeeded after {len(tried) - 1} redos. Tried:')
        for each in tried:
            why = each.error or f"not accepted: {as_text(each.output)}"
            lines.append(f"  {each.id} on {each.worker}: {clip(each.instruction, 200)}")
            lines.append(f"    {clip(why, 400)}")
    if len(redone) > 10:
        lines.append(f"And {len(redone) - 10:,} more subtasks.")
    how = "Approve to let the supervisor go on, answer it with advice, or reject to fail the job."
    return await _resolution(supervisor, NewRequest(about, "escalation", "\n".join([*lines, how])))
