"""A worker that is another team. Its subtask starts a job, parks, and later takes up the answer."""

from typing import Any, NoReturn

from chordal_cluster.store.subtasks import start_sub_job
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import merging
from chordal_schemas import effects
from chordal_schemas.submission import Submission
from chordal_worker_pool import earlier_attempts
from chordal_worker_pool.agent import prompts
from chordal_worker_pool.worker import Attempt, SubtaskFailed

RAN_BEFORE = "This was tried before. These tools ran then, so do not repeat their side effects:"


class SubTeam:
    def __init__(self, team: Team) -> None:
        self._team = team

    async def run(self, attempt: Attempt) -> Any:
        lease, subtask_files = attempt.lease, attempt.subtask_files
        if lease.child is None:
            await self._start(attempt)
        child = await lease.jobs.load(lease.child, outputs=False)
        if child.shown.state != "done":
            text = (
                f'Team "{child.ref.team}" did not finish (job {child.ref.id}): {child.shown.error}'
            )
            raise SubtaskFailed(text, fatal=child.fatal, resumable=True)
        if lease.child_attempt < lease.attempt:
            await self._start(attempt)  # Its answer has been refused already.
        subtask_files.files = (
            await merging.of_job(subtask_files.blob_cache, subtask_files.blobs, child)
        ).files
        return child.shown.answer

    async def _start(self, attempt: Attempt) -> NoReturn:
        lease = attempt.lease
        if lease.depth >= lease.limits.depth:
            raise SubtaskFailed(
                f'Team "{self._team.name}" would be level {lease.depth + 1}, past the `depth` '
                f"limit of {lease.limits.depth}. Resume the job with a higher limit."
            )
        before = [each for _, each in await earlier_attempts.of(lease)]
        lines = await earlier_attempts.tools_run(lease, before)
        tried: list[tuple[str, str]] = []
        for job in filter(None, [*(each.child for each in before), lease.child]):
            earlier = await lease.jobs.load(job, outputs=False)
            tried += [*earlier.job_settings.tried, (job.team, job.id)]
            if outcomes := effects.outcomes(earlier.tally):
                lines.insert(0, f"- In job {job.id}, in all: {outcomes}")
            if job == lease.child:  # The others' tools are in `lines` already.
                lines += await earlier_attempts.tools_run(lease, earlier.subtasks)
        told = [f"Its last answer was refused: {lease.feedback}"] if lease.child else []
        told += [RAN_BEFORE, *lines[:200]] if lines else []
        goal = prompts.task(attempt.assignment, with_input=False)
        submission = Submission(goal=goal, input=lease.input, background="\n".join(told))
        own = {
            "workspace": await attempt.subtask_files.hand_down(),
            "tried": list(dict.fromkeys(tried)),
        }
        await start_sub_job(
            lease, self._team.name, submission, lease.job_settings.model_copy(update=own)
        )
