"""Runs each case of each variant as an ordinary job, and has it graded."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from chordal.evals import expectations, solo
from chordal.evals.budget import Budget
from chordal.evals.cases_file import LoadedCase
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import requests, wait
from chordal.service.jobs.limits import changed_limits
from chordal.service.new_jobs import submit
from chordal.service.new_jobs.new_job import JobRequest
from chordal_cluster import fingerprint
from chordal_cluster.store import ids
from chordal_cluster.store.evals import Progress
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import NotFoundError, StateError
from chordal_schemas.evals import Run
from chordal_schemas.events import ModelGaveUp, NothingToReplay
from chordal_schemas.job import Job, Request, Usage, Verdict
from chordal_schemas.submission import EvalRun, Grading

MOST_ANSWERS = 50


@dataclass(frozen=True)
class PlannedRun:
    case: LoadedCase
    variant: str
    how: EvalRun
    number: int

    @property
    def key(self) -> str:
        spec, request = self.case.spec.model_dump(exclude={"ref"}), self.case.request
        files = request.workspace.files.tree if request.workspace else None
        if request.workspace and request.workspace.base:
            spec["base"] = request.workspace.base.commit
        return fingerprint.digest(spec, request.plan, files, self.variant, self.number)


class Stopped(Exception):
    """The eval has reached its limit or, with none, the team's budget."""

    def __init__(self, limit: str | None, job: Job | None = None) -> None:
        what = f"its `{limit}` limit." if limit else "the team's budget. See: chordal budget"
        super().__init__(f"The eval reached {what}")
        self.job = job


@dataclass
class Runner:
    cluster: ClusterHandle
    jobs: Jobs
    progress: Progress
    limits: dict[str, Any]
    """`usd`, `tokens` and `seconds` are for the whole eval, and the others for each job."""
    judge: str | None

    def __post_init__(self) -> None:
        units: list[str] = ["usd", "tokens"]
        whole = {unit: self.limits.pop(unit) for unit in units if unit in self.limits}
        self._budget = Budget(whole, self.progress)
        self._deadline = time.monotonic() + self.limits.pop("seconds", math.inf)

    async def run_all(
        self, planned: list[PlannedRun], parallel: int, on_run: Callable[[str, Run], object]
    ) -> list[Run]:
        done: dict[int, Run] = {}
        waiting = iter(enumerate(planned))

        async def work() -> None:
            for position, each in waiting:
                done[position] = await self._run(each)
                on_run(each.variant, done[position])

        workers = [asyncio.create_task(work()) for _ in range(min(parallel, len(planned)))]
        try:
            await asyncio.gather(*workers)
        finally:
            for each in workers:
                each.cancel()
        return [done[position] for position in range(len(planned))]

    async def _run(self, planned: PlannedRun) -> Run:
        key, case = planned.key, planned.case
        if stored := self.progress.fields.get(f"run:{key}"):
            return Run.model_validate(stored)
        run = Run(name=case.spec.name)
        try:
            job = await self._job(key, self._request(planned), case.spec.requests)
        except Stopped as stop:
            return _updated(_with(run, stop.job), error=str(stop))
        run = await self._graded(_with(run, job), key, case, job)
        if run.passed is not None:
            await self.progress.put(f"run:{key}", run.model_dump())
            await self._end(job)
        return run

    def _request(self, planned: PlannedRun) -> JobRequest:
        replay = [] if planned.how.live else planned.case.spec.replay
        how = planned.how.model_copy(update={"replay": replay})
        request = replace(planned.case.request, eval=how)
        if not planned.how.solo:
            return request
        instruction = "$goal" if request.goal else "Deal with the input."
        own = {"id": "solo", "worker": solo.of(self.cluster.team).worker}
        return replace(request, plan=[own | {"instruction": instruction, "input": request.input}])

    async def _graded(self, run: Run, key: str, case: LoadedCase, job: Job) -> Run:
        family, expect = await self._family(job), case.spec.expect
        events = [e for part in family for e in await self.jobs.events(JobRef(part.team, part.id))]
        if blocked := next((e.error for e in events if isinstance(e, NothingToReplay)), None):
            return _updated(run, status="failed", passed=False, failures=[blocked])
        failures = expectations.unmet(expect, job, family)
        found: dict[str, Any] = {}
        if job.state == expect.state and (expect.check or expect.judge):
            grading = Grading(job=job.id, check=expect.check, judge=expect.judge)
            how = EvalRun(model=self.judge, grading=grading)
            request = JobRequest(f"Grade {job.id}", workspace=case.request.workspace, eval=how)
            try:
                grader = await self._job(f"grade:{job.id}:{self.judge}", request, None)
            except Stopped as stop:
                spent = stop.job.usage if stop.job else Usage()
                return _updated(run, error=str(stop), judge_usage=spent)
            run = _updated(run, judge_usage=grader.usage)
            if grader.state != "done":
                await self._start_again_next_time(f"grade:{job.id}:{self.judge}", grader)
                return _updated(run, status="error", error=grader.error)
            failures += expectations.unmet_by_grader(expect, grader.answer)
            found["verdict"] = grader.answer.get("judge", {}).get("reason")
        if job.state == expect.state and case.function:
            try:
                found["score"], said = await expectations.scored(case, job)
            except expectations.ScoreError as error:
                return _updated(run, status="error", error=str(error))
            failures += said
        outages = (each.error for each in events if isinstance(each, ModelGaveUp))
        outage = next(outages, None) if failures or job.state != "done" else None
        if outage or job.state == "cancelled":
            await self._start_again_next_time(key, job)
            return _updated(run, status="error", error=outage or "It was cancelled.")
        status = "failed" if failures else "passed"
        return _updated(run, **found, status=status, passed=not failures, failures=failures)

    async def _start_again_next_time(self, key: str, job: Job) -> None:
        await self.progress.put(f"tries:{key}", self.progress.fields.get(f"tries:{key}", 0) + 1)
        await self._end(job)

    async def _end(self, job: Job) -> None:
        if not job.ended:
            with contextlib.suppress(StateError):
                await self.jobs.cancel(JobRef(job.team, job.id))

    async def _family(self, job: Job) -> list[Job]:
        family = [job]
        for each in family:
            for child in filter(None, (subtask.job for subtask in each.subtasks)):
                ref = await self.cluster.find(child)
                family.append((await self.jobs.load(ref, outputs=False)).shown)
        return family

    async def _job(self, key: str, request: JobRequest, policy: Any) -> Job:
        """The job, taken as far as it can go. It may exist already, from before a kill."""
        fields, team = self.progress.fields, self.cluster.team
        name = f"eval {fields['id']} {key} {fields.get(f'tries:{key}', 0)}"
        ref = JobRef(team.name, ids.derived(team.name, None, name))
        try:
            job: Job | None = (await self.jobs.load(ref)).shown
        except NotFoundError:
            job = None
        # A judge finishes a run that is paid for, so it goes before any new one.
        begun = Usage() if request.eval and request.eval.grading else None
        while True:
            if job and job.state != "paused":
                self._budget.attach(ref.id)
            elif time.monotonic() >= self._deadline:
                raise Stopped("seconds", job)
            elif (share := await self._budget.grant(ref.id, job.usage if job else begun)) is None:
                raise Stopped("` or `".join(self._budget.caps), job)
            else:
                own = {unit: getattr(team.spec.limits, unit) or math.inf for unit in share}
                limits = self.limits | {unit: min(share[unit], own[unit]) for unit in share}
                if job:
                    await self.cluster.serve(ref)
                    await self.jobs.resume(ref, changed_limits(team.spec.limits, limits))
                else:
                    new = replace(request, id=name, limits=limits)
                    await submit.submit(self.cluster, new, True)
            job = await self._until_it_stops(ref, policy)
            if job.state == "paused" and time.monotonic() >= self._deadline:
                await self._budget.detach(ref.id)
                raise Stopped("seconds", job)
            if job.budget:
                await self.jobs.pause(ref)  # It would go on by itself, after the eval has ended.
                await self._budget.detach(ref.id)
                raise Stopped(None, job)
            reached = set(job.remedy.limits) if job.state == "paused" and job.remedy else set()
            starved = any(
                getattr(job.limits, unit) != getattr(team.spec.limits, unit)
                for unit in reached & self._budget.caps.keys()
            )
            await self._budget.settle(ref.id, job.usage, starved)
            if job.state != "paused" or (reached and not starved):
                return job

    async def _until_it_stops(self, ref: JobRef, policy: Any) -> Job:
        for _ in range(MOST_ANSWERS):
            left = max(self._deadline - time.monotonic(), 0)
            job = await wait.wait(self.cluster, ref.id, None if math.isinf(left) else left)
            if job.state in ("pending", "running"):
                with contextlib.suppress(StateError):
                    await self.jobs.pause(ref)
                return await wait.wait(self.cluster, ref.id, 0)
            replies = [(each, said) for each in job.requests if (said := _reply(each, policy))]
            if job.state != "waiting" or not replies:
                return job
            for each, (verdict, text) in replies:
                decision = requests.Decision(verdict, text)
                with contextlib.suppress(StateError):  # It has just expired.
                    await requests.resolve(self.cluster, each.id, decision, "chordal eval")
        return await wait.wait(self.cluster, ref.id, None)


def _reply(request: Request, policy: Any) -> tuple[Verdict, str] | None:
    """An escalation is never approved, since that may repeat a side effect."""
    if policy == "reject":
        return "rejected", ""
    approvals = policy.get("approvals") if isinstance(policy, dict) else policy
    if approvals and request.kind == "approval":
        return "approved" if approvals == "approve" else "rejected", ""
    if isinstance(policy, dict) and request.kind == "question":
        return "answered", policy["answer"]
    return None


def _with(run: Run, job: Job | None) -> Run:
    if job is None:
        return run
    times = [job.finished_at, job.created_at, *(each.created_at for each in job.requests)]
    seconds = (max(filter(None, times)) - job.created_at).total_seconds()
    return _updated(run, job=job.id, usage=job.usage, seconds=seconds)


def _updated(run: Run, **fields: Any) -> Run:
    return run.model_copy(update=fields)
