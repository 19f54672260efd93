"""A worker that is another team. Its subtask starts a job, parks, and later takes up the answer."""

from typing import TYPE_CHECKING, Any, NoReturn

from chordal_cluster.repository import series
from chordal_cluster.repository.own_commits import OwnCommits
from chordal_cluster.store.subtasks import start_sub_job
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import merging
from chordal_schemas import effects
from chordal_schemas.submission import Submission
from chordal_schemas.team.spec import ANY_KIND
from chordal_worker_pool import earlier_attempts
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.kinds import Kind, Runner

if TYPE_CHECKING:
    from chordal_worker_pool.worker import Attempt

RAN_BEFORE = "This was tried before. These tools ran then, so do not repeat their side effects:"


class SubTeam(Kind):
    kind, takes, is_code = "team", ANY_KIND, False
    tries: int = 1
    """Its own subtasks are tried again."""

    def runner(self, team: Team, name: str) -> Runner:
        return self._run

    async def _run(self, attempt: "Attempt") -> Any:
        files = attempt.files
        # In a later attempt, the last answer has been refused or is out of date.
        if attempt.work.child is None or attempt.work.child_attempt < attempt.journal.attempt:
            await self._start(attempt)
        child = await attempt.jobs.load(attempt.work.child, outputs=False)
        if child.shown.state != "done":
            ref, shown = child.ref, child.shown
            text = f'Team "{ref.team}" did not finish (job {ref.id}): {shown.error}'
            higher = shown.remedy.limits if shown.remedy else None
            raise SubtaskFailed(text, fatal=child.fatal, resumable=True, higher_limits=higher)
        files.files = (await merging.of_job(files.blobs, child)).files
        left = [name for each in child.shown.subtasks for name in each.dropped_branches]
        files.commits.by_sub_team = OwnCommits(await series.made_by(files.blobs, child), left)
        files.dropped = [path for each in child.shown.subtasks for path in each.dropped]
        return child.shown.answer

    async def _start(self, attempt: "Attempt") -> NoReturn:
        from chordal_cluster.steps.output_schema import as_json
        from chordal_worker_pool.kinds.agent import prompts

        team = attempt.team.sub_teams[attempt.worker.name]
        if higher := attempt.limits.higher("depth", 1):
            limit = attempt.limits.tightest("depth")
            raise SubtaskFailed(
                f'Team "{team.name}" would be level {limit.used + 1}, past the {limit}. '
                "Resume the job with a higher limit.",
                higher_limits=higher,
            )
        before = [each for _, each in await earlier_attempts.of(attempt)]
        lines = await earlier_attempts.tools_run(attempt, before)
        tried: list[tuple[str, str]] = []
        for job in filter(None, [*(each.child for each in before), attempt.work.child]):
            earlier = await attempt.jobs.load(job, outputs=False)
            tried += [*earlier.job_settings.tried, (job.team, job.id)]
            if outcomes := effects.outcomes(earlier.tally):
                lines.insert(0, f"- In job {job.id}, in all: {outcomes}")
            if job == attempt.work.child:  # The others' tools are in `lines` already.
                lines += await earlier_attempts.tools_run(attempt, earlier.subtasks)
        was_refused = attempt.work.child and attempt.work.feedback
        told = [f"Its last answer was refused: {attempt.work.feedback}"] if was_refused else []
        told += [RAN_BEFORE, *lines[:200]] if lines else []
        told += [as_json(attempt.work.subtask.output)] if attempt.work.subtask.output else []
        goal = prompts.task(attempt.assignment)
        submission = Submission(
            goal=goal, input=attempt.assignment.input, background="\n".join(told)
        )
        own = {**await attempt.files.hand_down(), "tried": list(dict.fromkeys(tried))}
        # Where the top team includes itself, its file's limits are the top job's already.
        is_top = team.name == attempt.lease.home
        limits = {} if is_top else team.spec.limits.model_dump(exclude_unset=True)
        job_settings = attempt.settings.model_copy(update=own)
        await start_sub_job(attempt, team.name, submission, job_settings, limits)
