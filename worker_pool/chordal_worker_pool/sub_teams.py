"""A worker that is another team. Its subtask starts a job, parks, and later takes up the answer."""

from typing import Any

from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team import Team
from chordal_cluster.workspace import merging
from chordal_schemas.submission import Submission
from chordal_worker_pool import briefing
from chordal_worker_pool.worker import Attempt, SubtaskFailed


class SubTeam:
    def __init__(self, team: Team) -> None:
        self._team = team

    async def run(self, attempt: Attempt) -> Any:
        lease, desk = attempt.lease, attempt.desk
        if lease.child is None:
            if lease.depth >= lease.limits.depth:
                raise SubtaskFailed(
                    f'Team "{self._team.name}" would be level {lease.depth + 1}, past the `depth` '
                    f"limit of {lease.limits.depth}. Raise it with --limit depth=N."
                )
            goal = briefing.task(attempt.assignment, with_input=False)
            background = await _what_was_done(attempt)
            submission = Submission(goal=goal, input=lease.input, background=background)
            setting = lease.setting.model_copy(update={"workspace": await desk.hand_down()})
            await lease.spawn(self._team.name, submission, setting)
        child = await lease.jobs.load(lease.child, outputs=False)
        if child.shown.state != "done":
            text = (
                f'Team "{child.ref.team}" did not finish (job {child.ref.id}): {child.shown.error}'
            )
            raise SubtaskFailed(text, fatal=child.fatal, resumable=True)
        desk.files = (await merging.of_job(desk.shelf, desk.blobs, child)).files
        return child.shown.answer


async def _what_was_done(attempt: Attempt) -> str:
    """For a redo: the tools that ran under the subtasks which it replaces."""
    lease = attempt.lease
    if not lease.lineage:
        return ""
    lines = await tools_run(lease.jobs, lease.job, lease.lineage)
    heading = "This was tried before. These tools ran then, so do not repeat their side effects:"
    return "\n".join([heading, *lines[:200]]) if lines else ""


async def tools_run(jobs: Jobs, job: JobRef, numbers: list[int] | None) -> list[str]:
    """A line for each tool that may have had an effect, in these subtasks and all below them."""
    lines = []
    for subtask in (await jobs.load(job, outputs=False)).subtasks:
        if numbers is None or subtask.number in numbers:
            ran = (use.tool for use in subtask.shown.tools if use.worked or use.unknown)
            lines += [f"- {tool}, by {subtask.shown.worker} in {subtask.shown.id}" for tool in ran]
            if subtask.child:
                lines += await tools_run(jobs, subtask.child, None)
    return lines
