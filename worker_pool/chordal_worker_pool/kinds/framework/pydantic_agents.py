"""Pydantic AI's agents on durable steps, through its own interface for durable execution."""

import asyncio
import copy
import functools
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import Agent, RunContext, exceptions
from pydantic_ai import messages as ai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    JournalCallableOperationBackend,
    RoleBasedOperationConfig,
    ToolsetCallToolId,
    record_durable_unit,
)
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset
from pydantic_ai.usage import UsageLimits

from chordal_schemas import size_limits
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import (
    Performed,
    Question,
    ToolStep,
    ValueStep,
)
from chordal_worker_pool.kinds.framework.pydantic_models import SteppedModel
from chordal_worker_pool.kinds.framework.run import Run, active, around, current
from chordal_worker_pool.tools.frameworks.pydantic_tools import WorkersModel

AGENT = AbstractAgent
NO_EFFECT = exceptions.ModelRetry, exceptions.ApprovalRequired, exceptions.CallDeferred


async def run_agent(agent: AbstractAgent[Any, Any], run: Run) -> Any:
    deps = await run.context_as(agent.deps_type)
    # The job's own `steps` limit stands in for Pydantic AI's.
    unlimited, model = UsageLimits(request_limit=None), None if agent.model else WorkersModel()
    return (
        await agent.run(run.given.prompt, deps=deps, usage_limits=unlimited, model=model)
    ).output


@functools.cache
def install() -> None:
    """Every run goes through `iter`: also that of an agent to which a tool delegates."""

    def with_durability(_: Run, method: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
        own = [] if Durability.from_agent(agent) else [Durability(name="agent")]
        kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), *own]
        return method(agent, *args, **kwargs)

    around(Agent, "iter", with_durability)


@dataclass
class _Call:
    """The tool call that this task is making."""

    part: ai.ToolCallPart
    needs_approval: bool
    deps: Any
    toolset: Any = None
    tool: Any = None
    corrected: dict[str, Any] | None = None
    text: str = ""
    error: Exception | None = None


_call: ContextVar[_Call] = ContextVar("call")


class _GivenAsText(Exception):
    """A person, a hook or a test has said what the call comes to."""


class Durability(BaseDurabilityCapability[Any]):
    """It asks nothing of an agent: no name, no ids for its toolsets, no list of its models."""

    engine_spec = DurabilityEngineSpec(
        engine_name="Chordal",
        durable_unit_noun="step",
        durable_container_noun="subtask",
        codec=JSON_CODEC,
    )

    @property
    def in_durable_context(self) -> bool:
        return current.get() is not None

    def get_durable_operation_backend(self) -> "_Backend":
        config = RoleBasedOperationConfig(model=None, event=None, capability=None, tool=None)
        return _Backend(agent_name=self.name, config=config)

    def _bind_to_agent(self, agent: Any) -> None:
        self._calls = self._wrap_and_register_leaf(_AnyTool(id="chordal"))
        self._to_approve: set[tuple[str | None, str]] = set()

    def _bind_models(self, agent: Any) -> None:
        """Its steps never leave the process, so any model will do."""

    def _find_model_id(self, model: Model) -> str:
        self.register_model(name := f"{model.model_id} at {id(model)}", model)
        return name

    async def _ensure_durable_model(self, ctx: Any, request_context: Any) -> Any:
        return request_context

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        return await handler(request_context)

    def get_wrapper_model(self, model: Model) -> Model:
        """Each of a fallback's models is a step of its own, at its own price."""
        if isinstance(model, FallbackModel):
            (model := copy.copy(model)).models = [*map(self.get_wrapper_model, model.models)]
            return model
        return SteppedModel(model)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _SteppedTools(toolset, self._calls)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        """An approval is asked for as its call becomes a step. A person makes an external call."""

        async def by_person(call: ai.ToolCallPart) -> str:
            text = f"Carry out {call.tool_name}, and answer with its result."
            asked = Question(text, "escalation", call.tool_name, call.args_as_dict())
            return str((await active().take_async(asked)).text)

        self._to_approve |= {(ctx.run_id, each.tool_call_id) for each in requests.approvals}
        answers = await asyncio.gather(*map(by_person, requests.calls))
        calls: dict[str, Any] = {
            each.tool_call_id: said for each, said in zip(requests.calls, answers, strict=True)
        }
        return requests.build_results(approve_all=True, calls=calls)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        """An output function is a tool that ends the run."""
        if not output_context.has_function or ctx.partial_output:
            return await handler(output)
        call, results = output_context.tool_call, []
        given = (
            call.args_as_dict()
            if call
            else {"output": size_limits.plain_output(output, lenient=True)}
        )
        name = output_context.function_name or "output"
        step = ToolStep(name, given, schema={}, is_checked=True)

        async def perform(now: Performing) -> Performed:
            try:
                results.append(await handler(output))
            except exceptions.ToolRetryError as retry:
                raise exceptions.ModelRetry(str(retry.tool_retry.content)) from None
            data = size_limits.plain_output(results[0], lenient=True)
            return now.done(text=size_limits.as_result(data), value={"returned": data})

        said = await active().take_tool(step, perform, ctx.deps)
        if not said.succeeded:
            raise exceptions.ModelRetry(said.text)
        return (results or [said.value["returned"]])[0] if said.value else said.said

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, **more: Any
    ) -> Any:
        token = _call.set(
            _Call(call, (ctx.run_id, call.tool_call_id) in self._to_approve, ctx.deps)
        )
        try:
            return await super().wrap_tool_execute(ctx, call=call, **more)
        finally:
            _call.reset(token)


@dataclass
class _SteppedTools(WrapperToolset[Any]):
    """Sends the calls of every toolset through the one that is registered as durable."""

    durable: AbstractToolset[Any]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = _call.get()
        call.toolset, call.tool = self.wrapped, tool
        always_durable = replace(tool, tool_def=replace(tool.tool_def, durable=None))
        try:
            return await self.durable.call_tool(name, tool_args, ctx, always_durable)
        except _GivenAsText as given:
            return str(given)


class _AnyTool(FunctionToolset[Any]):
    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = _call.get()
        try:
            if call.corrected is not None:
                tool_args = _validated(call.tool, call.corrected)
            result = await call.toolset.call_tool(name, tool_args, ctx, call.tool)
        except Exception as error:
            call.text, call.error = str(error) or type(error).__name__, error
            raise
        call.text = size_limits.as_result(getattr(result, "return_value", result))
        return result


def _validated(tool: ToolsetTool[Any], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(tool.args_validator.validate_python(arguments))
    except ValueError as error:
        raise exceptions.ModelRetry(f"The corrected arguments were refused: {error}") from None


class _Backend(JournalCallableOperationBackend[None]):
    async def execute(
        self, *, operation_id: Any, name: str, body: Callable[[], Awaitable[object]], **_: Any
    ) -> object:
        call = _call.get() if isinstance(operation_id, ToolsetCallToolId) else None
        has_run = False

        async def perform(now: Performing) -> Performed:
            nonlocal has_run
            has_run = True
            if call is None:
                return now.done(value={"payload": await body()})
            call.corrected = now.order.arguments
            value, error = {"payload": await body()}, call.error
            no_effect = _had_no_effect(call)
            return now.done(
                text=call.text, value=value, failed=bool(error), had_no_effect=no_effect
            )

        if call:
            said = await active().take_tool(_tool_step(call), perform, call.deps)
        else:
            said = await active().take_async(_value_step(name), perform)
        record_durable_unit(executed=has_run)
        if not said.value:
            raise _GivenAsText(said.text)
        return said.value["payload"]


def _had_no_effect(call: _Call) -> bool:
    """Pydantic AI also makes a retry of a timeout and of an MCP server's error."""
    if not isinstance(error := call.error, NO_EFFECT):
        return False
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    is_of_server = raiser.f_globals["__name__"] == "pydantic_ai.mcp" and call.needs_approval
    return not (is_of_server or isinstance(error.__context__, TimeoutError))


def _value_step(name: str) -> ValueStep:
    """Those of parallel tool calls may come in any order."""
    return ValueStep(name, call.part.tool_call_id if (call := _call.get(None)) else None)


def _tool_step(call: _Call) -> ToolStep:
    tool = call.tool.tool_def
    schema, arguments = tool.parameters_json_schema, call.part.args_as_dict()
    return ToolStep(
        tool.name,
        arguments,
        needs_approval=call.needs_approval,
        schema=schema,
        is_checked=bool(call.tool.args_validator_func),
    )
