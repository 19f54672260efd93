"""The earlier tries at a subtask's work, in its own job and in jobs that its sub-team's redoes."""

import itertools

from chordal_cluster.store.claims import Claim
from chordal_cluster.store.rows import JobRef, StoredSubtask
from chordal_schemas.journal import Note

Tries = list[tuple[JobRef, StoredSubtask]]


async def of(claim: Claim) -> Tries:
    """Oldest first."""
    found = []
    for team, name in claim.settings.tried:
        job = await claim.jobs.load(JobRef(team, name), outputs=False)
        # A model may plan the same work under other ids, so all that this worker did then counts.
        same = [each for each in job.subtasks if each.key == claim.work.key]
        if not same and team == claim.lease.job.team:
            same = [e for e in job.subtasks if e.shown.worker == claim.lease.message.worker]
        found += [(job.ref, each) for each in same]
    if claim.work.lineage:
        subtasks = (await claim.jobs.load(claim.lease.job, outputs=False)).subtasks
        found += [(claim.lease.job, subtasks[number - 1]) for number in claim.work.lineage]
    return found


async def told(claim: Claim, tries: Tries) -> list[str]:
    """What people told the agents of earlier tries. It still holds."""
    journals = [await claim.jobs.journal(job, tried.number) for job, tried in tries]
    entries = itertools.chain(*journals, claim.journal)
    return [each.text for each in entries if isinstance(each, Note) and each.reason == "person"]


async def tools_run(claim: Claim, subtasks: list[StoredSubtask]) -> list[str]:
    """A line for each tool that may have had an effect, in these subtasks and all below them."""
    lines = []
    for subtask in subtasks:
        ran = (use.tool for use in subtask.shown.tools if use.worked or use.unknown)
        lines += [f"- {tool}, by {subtask.shown.worker} in {subtask.shown.id}" for tool in ran]
        if subtask.child:
            below = await claim.jobs.load(subtask.child, outputs=False)
            lines += await tools_run(claim, below.subtasks)
    return lines
