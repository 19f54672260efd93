"""The steps of one run of a worker's code. Each is answered from the journal, or carried out."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from chordal_cluster import fingerprint, secrets
from chordal_cluster.steps.tool_calls import Pending
from chordal_cluster.store import tool_history
from chordal_cluster.store.lease import MustPark
from chordal_cluster.store.tool_history import ToolHistory
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import CodeFailed
from chordal_schemas.journal import Outcome, Step
from chordal_schemas.text import clip
from chordal_worker_pool.durable import tool_steps, waiting_steps
from chordal_worker_pool.durable.change_signal import ChangeSignal
from chordal_worker_pool.durable.messages import (
    GiveUp,
    ModelStep,
    Question,
    ToolStep,
    Uncounted,
    ValueStep,
    Wait,
)
from chordal_worker_pool.durable.open_step import OpenStep, WasCancelled
from chordal_worker_pool.durable.recorded import CANCELLED, RecordedStep, RecordedSteps, described
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.worker import Attempt

CATCHING_UP = 10
"""Seconds that a new step waits for other branches to ask for the steps that they took before."""
OWNER_COMES = 0.1
"""Seconds in which a branch can claim a step that another's only resembles."""
DIVERGED = (
    "Its code took other steps when it ran again, after a crash, a wait or a retry. Before, it "
    "took {before}. Now {now}. Put whatever may differ, such as the time or a random number, in a "
    "step of its own. If the code has changed, restore it and resume the job, or fork the job with "
    "--redo."
)
WAITS_IN_EFFECT = (
    "A step's own function cannot wait or ask, since that would cut it off. Wait between two "
    "steps, or make that step `repeatable=True`."
)


def deciding(assignment: Assignment) -> list[object]:
    """If a resume changes one of these, the steps of earlier attempts no longer hold."""
    return [assignment.instruction, assignment.input, assignment.results, assignment.failures]


class Steps:
    def __init__(
        self, attempt: Attempt, given: object, repeatable_tools: Collection[str] | None = None
    ) -> None:
        """Steps are known again only while the code is `given` the same.

        Only an agent has `repeatable_tools`. A function says it of each step.
        """
        self.attempt, self._journal, self._given = attempt, attempt.journal, given
        self._repeatable, self._is_agent = repeatable_tools or (), repeatable_tools is not None
        self._recorded = RecordedSteps(attempt.journal, attempt.journal.attempt)
        self._scopes: dict[tuple[int, str], str] = {}
        self._taken = ChangeSignal(attempt.lease)
        self._model_failures: list[Exception] = []
        history = ToolHistory(attempt.journal)
        attempt.lease.tools = lambda: tool_history.uses(history.update().calls)
        self.outcomes = 0
        """How many steps have ended in this run, other than by the journal."""

    def is_behind(self, opened: OpenStep) -> bool:
        return self._expected(opened.take.parent, opened.take.branch) is not None

    def check_all_were_taken(self) -> None:
        if missed := self._expected(0, ""):
            raise _diverged(missed, "it ended without that")

    def cause_of(self, error: CodeFailed) -> Exception:
        """A model's failure that the code has not caught counts as an agent's own does."""
        return next((each for each in self._model_failures if str(each) in str(error)), error)

    async def go_on(self, opened: OpenStep) -> Pending:
        """Answers the code, or returns or raises what the step must wait for."""
        if isinstance(step := opened.take.step, GiveUp):
            raise SubtaskFailed(secrets.hide_in_error(step.why), resumable=step.resumable)
        if isinstance(step, Wait | Question) and opened.is_in_effect and not self._is_agent:
            raise SubtaskFailed(WAITS_IN_EFFECT)
        if isinstance(step, Uncounted):
            raise SubtaskFailed(step.refusal, fatal=True, resumable=True)
        recorded = opened.recorded = opened.recorded or await self._find(opened)
        was_recorded = recorded.outcome is not None
        while recorded.outcome is None:
            if opened.is_cancelled:
                self._end_as_cancelled(recorded)
            elif pending := await self._carry_out(opened, recorded):
                return pending
        self.outcomes += not was_recorded
        opened.has_ended_now = not was_recorded
        if opened.is_cancelled:
            self.take_back(opened)
        result = recorded.result
        if isinstance(step, Question) and step.is_final and result and recorded.has_failed:
            raise SubtaskFailed(
                f'A person refused "{clip(recorded.step.text, 200)}". {result.text}'
            )
        if result and result.files and (was_recorded or result.outcome == "replayed"):
            await self._restore(recorded, result.files)
        if not recorded.was_cancelled:  # Otherwise it is left for the code to cancel again.
            opened.answer(recorded.outcome)
        return None

    def rewind(self, branch: str, since: int) -> None:
        self._recorded.rewind(branch, since)

    def take_back(self, opened: OpenStep) -> None:
        """A wait that was cancelled as it ended leaves its event for the next."""
        is_wait = isinstance(opened.take.step, Wait) and opened.has_ended_now
        if is_wait and opened.recorded and not opened.recorded.was_cancelled:
            self._end_as_cancelled(opened.recorded)

    async def _restore(self, recorded: RecordedStep, files: str) -> None:
        with self.attempt.lease.stopwatch.stopped():
            if self.attempt.workspace and not await self.attempt.files.restore(files):
                made = described(recorded.step)
                raise SubtaskFailed(f"The files of {made} were deleted with the job that took it.")

    async def _carry_out(self, opened: OpenStep, recorded: RecordedStep) -> Pending:
        attempt, like = self.attempt, self._recorded.like(recorded.step)
        match opened.take.step:
            case Question() as question:
                return waiting_steps.ask(attempt, question, recorded)
            case Wait() as wait:
                await waiting_steps.wait(attempt, wait, recorded, like)
            case ValueStep():
                with contextlib.suppress(WasCancelled):
                    done = await opened.perform()
                    outcome: Outcome = "failed" if done.failed else "worked"
                    recorded.end(self._journal, outcome, "", done.value)
            case ToolStep() as step:
                if not opened.is_in_effect and (reason := attempt.lease.why_stop()):
                    raise MustPark(reason)
                step = replace(step, repeatable=step.repeatable or step.name in self._repeatable)
                return await tool_steps.carry_out(attempt, opened, step, recorded, like)
            case ModelStep():
                from chordal_worker_pool.durable import model_steps

                if self._is_agent:
                    model_steps.check_limit(attempt, self._recorded.model_calls(recorded))
                if failure := await model_steps.ask(attempt, opened, recorded):
                    self._model_failures.append(failure)
        return None

    def _end_as_cancelled(self, recorded: RecordedStep) -> None:
        recorded.end(self._journal, "failed", "It was cancelled.", CANCELLED)

    async def _find(self, opened: OpenStep) -> RecordedStep:
        """A step is new only once all that were taken beside it before have been taken again."""
        step, recorded = self._entry(opened), self._recorded
        while not (found := recorded.take(step)) and (expected := recorded.expected(step.scope)):
            is_alike = recorded.alike(step) is not None
            if not await self._taken.wait(OWNER_COMES if is_alike else CATCHING_UP):
                if is_alike and (found := recorded.take_alike(step)):
                    break
                raise _diverged(expected, f"it asked for {described(step)}")
        self._taken.notify()
        if found is None:
            self._journal.defer((found := recorded.add(step)).step)
        elif found.outcome is None and found.step.attempt < step.attempt:
            found.step = found.step.model_copy(update={"attempt": step.attempt})
            self._journal.defer(found.step)
        found.taken_as = opened.take.id
        return found

    def _expected(self, parent: int, branch: str) -> RecordedStep | None:
        return self._recorded.expected(self._scope(parent, branch)) if self._journal else None

    def _scope(self, parent: int, branch: str) -> str:
        if (key := (parent, branch)) not in self._scopes:
            parts = [self._scope(0, ""), *key] if parent or branch else [self._given]
            self._scopes[key] = fingerprint.digest(*parts)[:16]
        return self._scopes[key]

    def _entry(self, opened: OpenStep) -> Step:
        fields: dict[str, Any]
        match step := opened.take.step:
            case ToolStep(name, arguments):
                fields = {"does": "tool", "name": name, "arguments": arguments}
            case Question(text, kind, _, arguments):
                fields = {"does": "question", "name": kind, "text": text, "arguments": arguments}
                fields |= {"digest": kind} if step.is_only_one else {}
            case Wait(event):
                fields = {
                    "does": "wait",
                    "name": event or "",
                    "text": waiting_steps.described(step),
                }
                # Code that waits until a date has less to wait each time. Its first end holds.
                fields["likeness"] = fingerprint.digest("wait", event)
            case ValueStep(name, key):
                fields = {"does": "value", "name": name, "digest": fingerprint.digest(name, key)}
            case _:
                from chordal_worker_pool.durable import model_steps

                assert isinstance(step, ModelStep)
                fields = model_steps.identity(step, is_lenient=self._is_agent)
        fields.setdefault("digest", fingerprint.digest(fields))
        scope = self._scope(opened.take.parent, branch := opened.take.branch)
        fields = secrets.hide_in(fields) | {"scope": scope, "branch": branch}
        return Step(attempt=self._journal.attempt, number=0, **fields)


def _diverged(expected: RecordedStep, now: str) -> SubtaskFailed:
    return SubtaskFailed(DIVERGED.format(before=described(expected.step), now=now), resumable=True)
