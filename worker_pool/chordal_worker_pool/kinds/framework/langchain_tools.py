"""A call of a LangChain tool as a step."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, StepError
from chordal_schemas.journal import Result
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import Performed, Question, ToolStep
from chordal_worker_pool.durable.recorded import UNFINISHED
from chordal_worker_pool.kinds.framework import graph_answers
from chordal_worker_pool.kinds.framework.graph_checkpoints import packed, unpacked
from chordal_worker_pool.kinds.framework.run import Run, around
from chordal_worker_pool.tools.frameworks.langchain_tools import schema_of

SCRATCHPAD, SEND = "__pregel_scratchpad", "__pregel_send"
MOST_SUBGRAPHS = 1000
"""That one call of a tool may run."""


def install() -> None:
    around(BaseTool, "run", _run)
    around(BaseTool, "arun", _run_async)


def _run(run: Run, method: Any, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    if not (call := _Call(run, tool, tool_input, kwargs)).is_valid:
        return method(tool, tool_input, *args, **kwargs)

    def perform(now: Performing) -> Performed:
        with call.performing(now) as (given, named):
            call.returned(now, method(tool, given, *args, **named))
        return call.outcome

    while question := call.question_in(said := run.take(call.step, perform)):
        call.answers.append(graph_answers.answer_in(run.take(question, branch=_branch(run, said))))
    return call.result(said)


async def _run_async(
    run: Run, method: Any, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any
) -> Any:
    if not (call := _Call(run, tool, tool_input, kwargs)).is_valid:
        return await method(tool, tool_input, *args, **kwargs)

    async def perform(now: Performing) -> Performed:
        with call.performing(now) as (given, named):
            call.returned(now, await method(tool, given, *args, **named))
        return call.outcome

    while question := call.question_in(said := await run.take_async(call.step, perform)):
        answer = await run.take_async(question, branch=_branch(run, said))
        call.answers.append(graph_answers.answer_in(answer))
    return call.result(said)


def _branch(run: Run, asking: Result) -> str:
    """Calls that are made together may ask in the very same words."""
    return f"{run.branch()} {asking.call}"


class _Call:
    outcome: Performed

    def __init__(self, run: Run, tool: BaseTool, given: Any, named: dict[str, Any]) -> None:
        self._run, self._tool, self._given, self._named = run, tool, given, named
        self._id, self._is_asked_about = named.get("tool_call_id"), run.is_asked_about(tool.name)
        self.answers: list[Any] = []
        """To its own interrupts, in order."""
        self._from_subgraph: GraphInterrupt | None = None
        own = tool._filter_injected_args(given) if isinstance(given, dict) else {"input": given}
        arguments = size_limits.plain(own, "Its arguments", size_limits.OUTPUT_BYTES, lenient=True)
        self._step = ToolStep(tool.name, arguments, schema=schema_of(tool))

    @property
    def step(self) -> ToolStep:
        is_declared = self._is_asked_about or bool(self.answers)
        return dataclasses.replace(self._step, is_declared=is_declared, is_for_code=not self._id)

    @property
    def is_valid(self) -> bool:
        """Otherwise the tool's function never begins, and LangChain's own error is what counts."""
        try:
            self._tool._to_args_and_kwargs(copy.copy(self._given), self._id)
        except Exception:
            return False
        return True

    @contextlib.contextmanager
    def performing(self, now: Performing) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Gives the tool's input and its keywords."""
        given, asked = self._given, itertools.count()
        if (corrected := now.order.arguments) is not None:
            given = given | corrected if isinstance(given, dict) else corrected["input"]
        try:
            yield given, self._named | {"config": self._config(now.order.number, asked)}
        except GraphInterrupt as interrupt:
            value: dict[str, Any] = UNFINISHED
            if next(asked) > len(self.answers):
                value = {"asks": graph_answers.shown(interrupt.args[0][0].value)}
            else:
                self._from_subgraph = interrupt
            # LangGraph's rule is that a tool does nothing before it interrupts.
            text = "It asks a person, and runs again once they answer."
            self.outcome = now.done(text=text, value=value, failed=True, had_no_effect=True)
        except ParentCommand as command:
            [sent] = command.args
            self.outcome = now.done(text=str(sent), value={"parent": packed(sent)})

    def _config(self, step: int, asked: Iterator[int]) -> Any:
        """LangGraph tells a node's interrupts and subgraphs apart only by their order.

        A tool that is replayed would shift that order, so each call counts its own.
        """
        config = ensure_config(self._named.get("config"))
        if (shared := (conf := config["configurable"]).get(SCRATCHPAD)) is None:
            return config
        own = dataclasses.replace(
            shared,
            resume=[*self.answers],
            get_null_resume=lambda *_: None,
            interrupt_counter=asked.__next__,
            subgraph_counter=itertools.count(step * MOST_SUBGRAPHS).__next__,
        )

        def send(writes: Any) -> None:
            conf[SEND]([each for each in writes if each[0] != "__resume__"])

        return config | {"configurable": conf | {SCRATCHPAD: own, SEND: send}}

    def returned(self, now: Performing, result: Any) -> None:
        is_message = isinstance(result, ToolMessage)
        text = size_limits.as_result(result.content if is_message else result)
        try:
            value = {"returned": packed(result)}
        except InputError:
            value = None
        self.outcome = now.done(
            text=text, value=value, failed=is_message and result.status == "error"
        )

    def question_in(self, said: Result) -> Question | None:
        return (
            graph_answers.question(said.value["asks"])
            if said.value and "asks" in said.value
            else None
        )

    def result(self, said: Result) -> Any:
        if self._from_subgraph:
            raise self._from_subgraph
        if said.value and "parent" in said.value:
            raise ParentCommand(unpacked(said.value["parent"]))
        if said.value:
            returned = unpacked(said.value["returned"])
            return self._for_this_call(returned) if said.outcome == "replayed" else returned
        status: Any = "success" if said.succeeded else "error"
        if self._id is None:  # A node's own code has called it.
            if status == "error":
                self._run.raise_for_step(StepError(f"{self._tool.name} has no result. {said.said}"))
            return said.said
        return ToolMessage(said.text, tool_call_id=self._id, name=self._tool.name, status=status)

    def _for_this_call(self, earlier: Any) -> Any:
        """A result from another conversation answers a call with another id."""
        update = getattr(earlier, "update", None)
        for each in update.get("messages", ()) if isinstance(update, dict) else [earlier]:
            if isinstance(each, ToolMessage) and self._id:
                each.tool_call_id, each.id = self._id, None
        return earlier
