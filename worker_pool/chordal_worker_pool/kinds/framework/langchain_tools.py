"""A call of a LangChain tool as a step."""

import contextlib
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand

from chordal_schemas import size_limits
from chordal_schemas.journal import Result
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import Performed, ToolStep
from chordal_worker_pool.durable.recorded import UNFINISHED
from chordal_worker_pool.kinds.framework.graph_checkpoints import packed, unpacked
from chordal_worker_pool.kinds.framework.run import Run, around
from chordal_worker_pool.tools.frameworks.langchain_tools import schema_of


def install() -> None:
    around(BaseTool, "run", _run)
    around(BaseTool, "arun", _run_async)


def _run(run: Run, method: Any, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    call = _Call(tool, tool_input, kwargs.get("tool_call_id"))

    def perform(now: Performing) -> Performed:
        with call.performing(now) as given:
            call.returned(now, method(tool, given, *args, **kwargs))
        return call.outcome

    return (
        call.result(run.take(call.step, perform))
        if call.is_valid
        else method(tool, tool_input, *args, **kwargs)
    )


async def _run_async(
    run: Run, method: Any, tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any
) -> Any:
    call = _Call(tool, tool_input, kwargs.get("tool_call_id"))

    async def perform(now: Performing) -> Performed:
        with call.performing(now) as given:
            call.returned(now, await method(tool, given, *args, **kwargs))
        return call.outcome

    if not call.is_valid:
        return await method(tool, tool_input, *args, **kwargs)
    return call.result(await run.take_async(call.step, perform))


class _Call:
    outcome: Performed

    def __init__(self, tool: BaseTool, given: Any, id: str | None) -> None:
        self._tool, self._given, self._id = tool, given, id
        self._interrupt: GraphInterrupt | None = None
        own = tool._filter_injected_args(given) if isinstance(given, dict) else {"input": given}
        arguments = size_limits.plain(own, "Its arguments", size_limits.OUTPUT_BYTES, lenient=True)
        self.step = ToolStep(tool.name, arguments, schema=schema_of(tool))

    @property
    def is_valid(self) -> bool:
        """Otherwise the tool's function never begins, and LangChain's own error is what counts."""
        try:
            self._tool._to_args_and_kwargs(
                dict(self._given) if isinstance(self._given, dict) else self._given, self._id
            )
        except Exception:
            return False
        return True

    @contextlib.contextmanager
    def performing(self, now: Performing) -> Iterator[Any]:
        corrected = now.order.arguments
        try:
            if corrected is None:
                yield self._given
            else:
                yield (
                    self._given | corrected if isinstance(self._given, dict) else corrected["input"]
                )
        except GraphInterrupt as interrupt:
            # LangGraph's rule is that a tool does nothing before it interrupts.
            self._interrupt, text = interrupt, "It asks a person, and runs again once they answer."
            self.outcome = now.done(text=text, value=UNFINISHED, failed=True, had_no_effect=True)
        except ParentCommand as command:
            self.outcome = now.done(
                text=str(command.args[0]), value={"parent": packed(command.args[0])}
            )

    def returned(self, now: Performing, result: Any) -> None:
        is_message = isinstance(result, ToolMessage)
        text = size_limits.as_result(result.content if is_message else result)
        try:
            value = {"returned": packed(result)}
        except TypeError:
            value = None
        self.outcome = now.done(
            text=text, value=value, failed=is_message and result.status == "error"
        )

    def result(self, said: Result) -> Any:
        if self._interrupt:
            raise self._interrupt
        if said.value and "parent" in said.value:
            raise ParentCommand(unpacked(said.value["parent"]))
        if said.value and said.outcome != "replayed":
            return unpacked(said.value["returned"])
        if said.value:
            return self._for_this_call(unpacked(said.value["returned"]))
        if self._id is None:
            return said.text
        status: Any = "success" if said.outcome in ("worked", "replayed") else "error"
        return ToolMessage(said.text, tool_call_id=self._id, name=self._tool.name, status=status)

    def _for_this_call(self, earlier: Any) -> Any:
        """A result from another conversation answers a call with another id."""
        update = getattr(earlier, "update", None)
        for each in update.get("messages", ()) if isinstance(update, dict) else [earlier]:
            if isinstance(each, ToolMessage) and self._id:
                each.tool_call_id, each.id = self._id, None
        return earlier
