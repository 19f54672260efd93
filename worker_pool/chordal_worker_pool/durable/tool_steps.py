"""A step as a tool call: decided by the record of effects, approved, and run between hooks."""

from dataclasses import dataclass
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.steps.tool_calls import Pending, ToolCalls
from chordal_cluster.steps.tool_run import ToolRun
from chordal_cluster.steps.tools import Arguments, Output, Saved, Tool
from chordal_cluster.store.tool_history import ToolHistory
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure
from chordal_schemas.team.spec import ToolSpec
from chordal_worker_pool.durable import errors
from chordal_worker_pool.durable.messages import ToolStep
from chordal_worker_pool.durable.open_step import OpenStep
from chordal_worker_pool.durable.recorded import RecordedStep
from chordal_worker_pool.worker import Attempt

IN_CODE = "give its step `repeatable=True`"
IN_TEAM_FILE = "list it under its worker's `repeatable_tools`"


@dataclass(frozen=True)
class Definition:
    """As much of Pydantic AI's `ToolDefinition` as a call needs. That is slow to import."""

    name: str
    parameters_json_schema: dict[str, Any]


class StepTool(Tool):
    def __init__(self, opened: OpenStep, step: ToolStep) -> None:
        self._opened, self._step = opened, step
        self._given = secrets.hide_in(step.arguments)
        self.definition = Definition(step.name, step.schema or {})  # type: ignore[assignment]
        # A rule that is not in the team file is never run, but it declares the tool.
        rule = step.needs_approval or (step.is_declared and ":framework")
        self.spec = ToolSpec(use=f":{step.name}", approval=rule)
        self.repeatable, self.keyed = step.repeatable, step.keyed
        self.how_to_mark = IN_CODE if step.schema is None else IN_TEAM_FILE

    def checked(self, arguments: Arguments) -> Arguments:
        if self._step.schema is None and arguments != self._given:
            raise InputError("A function's own step takes no other arguments.")
        if self._step.is_checked and self.completed(arguments) != self.completed(self._given):
            raise InputError("The agent's own checks of a call would not see a correction.")
        return arguments

    def visible(self, arguments: Arguments) -> Arguments:
        return arguments

    def completed(self, arguments: Arguments) -> Arguments:
        return self.defaults | arguments

    async def run(self, actor: Any, arguments: Arguments, key: str) -> Output:
        is_same = self.completed(arguments) == self.completed(self._given)
        done = await self._opened.perform(key=key, arguments=None if is_same else arguments)
        # A function needs its value as it is, even if that is a secret. A model never does.
        value, is_for_model = done.value, not (self._step.schema is None or self._step.is_for_code)
        if errors.RAISED in (value or {}):
            value = secrets.hide_in(value)
        elif is_for_model and secrets.hide(done.text) != done.text:
            value = None
        if done.failed:
            failure = (KnownFailure if done.had_no_effect else CodeFailed)(done.text)
            failure.value = value
            raise failure
        return Output(done.text, value=value)

    async def save(self, actor: Attempt) -> Saved:
        if actor.workspace is None:
            return Saved()
        return Saved((await actor.files.save(with_repository=False)).files)


async def carry_out(
    attempt: Attempt,
    opened: OpenStep,
    step: ToolStep,
    recorded: RecordedStep,
    same: list[RecordedStep],
) -> Pending:
    """`same` are the steps with its tool and its arguments. It may be left with no outcome."""
    tools, number = {step.name: StepTool(opened, step)}, attempt.journal.attempt
    opened.is_effect = not tools[step.name].repeatable
    earlier = [each.as_tool_call(number) for each in same] if opened.is_effect else []
    history, entry = ToolHistory([], earlier), recorded.as_tool_call(number)
    calls = ToolCalls(attempt, tools, history)
    pending = await calls.carry_out(ToolRun(attempt, tools, history, entry))
    recorded.outcome = entry.result
    recorded.starts += opened.is_effect and opened.performed is not None
    return pending
