"""The OpenAI Agents SDK's agents on durable steps. Its runner is given copies that take them."""

import asyncio
import contextvars
import copy
import dataclasses
import functools
import inspect
import os
from typing import Any

import agents
from agents.run import AgentRunner

from chordal_cluster.team import callables
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, StepError
from chordal_schemas.text import as_text, clip
from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import Performed, ToolStep
from chordal_worker_pool.kinds.framework.openai_models import SteppedModel
from chordal_worker_pool.kinds.framework.run import Run, around
from chordal_worker_pool.tools.frameworks import contexts, openai_tools

AGENT = agents.Agent
LOCAL_TOOLS = ("ComputerTool", "ShellTool", "LocalShellTool", "ApplyPatchTool", "CustomTool")
"""They act on this machine, and not as function calls."""
TRIPWIRES = (
    agents.InputGuardrailTripwireTriggered,
    agents.OutputGuardrailTripwireTriggered,
    agents.ToolInputGuardrailTripwireTriggered,
    agents.ToolOutputGuardrailTripwireTriggered,
)
_connections: dict[int, asyncio.Task[None]] = {}


async def run_agent(agent: agents.Agent[Any], run: Run) -> Any:
    context = await run.context_as(_context_type(agent, set()))
    # The job's own `steps` limit stands in for the SDK's.
    try:
        result = await agents.Runner.run(agent, run.given.prompt, context=context, max_turns=None)
    except TRIPWIRES as error:  # A retry would give the same input another chance.
        await run.give_up(_tripped(error))
    if result.interruptions:
        raise InputError(
            "A tool that its provider runs asks for approval, which Chordal cannot give."
        )
    return result.final_output


def _tripped(error: Any) -> str:
    found = getattr(error, "guardrail_result", error)
    said = size_limits.plain(found.output.output_info, "It", size_limits.OUTPUT_BYTES, lenient=True)
    why = "" if said is None else f" It says: {clip(as_text(said), 500)}"
    return f'The guardrail "{found.guardrail.get_name()}" has triggered its tripwire.{why}'


@functools.cache
def install() -> None:
    """Also for the runs of an agent that is a tool, or that a tool or a guardrail starts."""

    def with_copies(
        run: Run, method: Any, runner: Any, agent: Any, *args: Any, **kwargs: Any
    ) -> Any:
        config = kwargs.get("run_config") or agents.RunConfig()
        config = agents.RunConfig(**config) if isinstance(config, dict) else config
        # The SDK would upload each prompt to OpenAI, whatever the model, and again on each replay.
        is_traced = os.environ.get("OPENAI_AGENTS_DISABLE_TRACING") in ("0", "false")
        untraced = config.tracing_disabled or not is_traced
        kwargs["run_config"] = dataclasses.replace(config, model=None, tracing_disabled=untraced)
        return method(runner, _Copies(run, config).of(agent), *args, **kwargs)

    around(AgentRunner, "run", with_copies)
    around(AgentRunner, "run_streamed", with_copies)


class _Copies:
    def __init__(self, run: Run, config: agents.RunConfig) -> None:
        self._run, self._config = run, config
        self._made: dict[int, agents.Agent[Any]] = {}

    def of(self, agent: agents.Agent[Any]) -> agents.Agent[Any]:
        if id(agent) in self._made:
            return self._made[id(agent)]
        made: Any = copy.copy(agent)
        self._made[id(agent)] = self._made[id(made)] = made
        selected = self._config.model or agent.model
        made.model = SteppedModel(self._run, selected, self._config.model_provider)
        # Beside the agent, a guardrail would be cut off by a wait, and trip after the payment.
        made.input_guardrails = [
            dataclasses.replace(each, run_in_parallel=False) for each in agent.input_guardrails
        ]
        made.handoffs = [*map(self._handoff, agent.handoffs)]
        made.get_all_tools = functools.partial(self._tools, agent)
        return self._made[id(agent)]

    def _handoff(self, to: Any) -> Any:
        if isinstance(to, agents.Agent):
            return self.of(to)

        async def hand_off(context: Any, written: str | None = None) -> Any:
            if not _has_callback(to):
                return self.of(await to.on_invoke_handoff(context, written))

            async def perform(now: Performing) -> Performed:
                try:
                    await to.on_invoke_handoff(context, written)
                except agents.ModelBehaviorError as error:  # About its arguments.
                    return now.raised(error, had_no_effect=True)
                return now.done(text="It has handed off.")

            step = ToolStep(to.tool_name, {"input": written}, schema={}, is_checked=True)
            said = await self._run.take_tool(step, perform, context.context)
            if not said.succeeded:
                raise StepError(said.text)
            return self.of(to._agent_ref())

        (made := copy.copy(to)).on_invoke_handoff = hand_off
        return made

    async def _tools(self, agent: agents.Agent[Any], context: Any) -> list[Any]:
        await asyncio.gather(*map(_connected, agent.mcp_servers))
        tools = await agent.get_all_tools(context)
        for each in tools:
            if (kind := type(each).__name__) in LOCAL_TOOLS:
                raise InputError(
                    f"Chordal cannot record the calls of a {kind}. Use a function tool."
                )
        return [self._stepped(t) if isinstance(t, agents.FunctionTool) else t for t in tools]

    def _stepped(self, tool: agents.FunctionTool) -> agents.FunctionTool:
        async def invoke(context: Any, arguments: str) -> Any:
            try:
                return await _call(self._run, tool, context, arguments)
            except Exception as error:
                return await openai_tools.told_of(tool, context, error)

        made = copy.copy(tool)
        made.on_invoke_tool, made.needs_approval = invoke, False
        return made


def _has_callback(handoff: Any) -> bool:
    """Its `on_handoff` may have effects, as a tool may. The SDK keeps that only in a closure."""
    invoke = handoff.on_invoke_handoff
    inner = (
        filter(inspect.isfunction, [invoke, *getattr(invoke, "args", ())])
        if handoff._agent_ref
        else ()
    )
    return any(inspect.getclosurevars(each).nonlocals.get("on_handoff") for each in inner)


async def _call(run: Run, tool: agents.FunctionTool, context: Any, written: str) -> Any:
    arguments = openai_tools.parsed(tool, written)
    needs_approval = await openai_tools.needs_approval(tool, context, arguments)
    # An agent that is a tool has no effect of its own: its steps are recorded.
    is_agent = getattr(tool, "_is_agent_tool", False)
    step = ToolStep(
        tool.qualified_name,
        arguments,
        repeatable=is_agent,
        needs_approval=needs_approval,
        schema=tool.params_json_schema,
        is_checked=bool(tool.tool_input_guardrails),
        is_declared=bool(tool.needs_approval),
    )

    async def perform(now: Performing) -> Performed:
        corrected = now.order.arguments
        try:
            result = await openai_tools.invoked(
                tool, context, written if corrected is None else corrected
            )
        except agents.ModelBehaviorError as error:
            return now.raised(error, had_no_effect=openai_tools.is_about_arguments(error))
        try:
            data = size_limits.plain(result, "It", size_limits.OUTPUT_BYTES)
        except InputError:
            data = str(result)  # As the SDK shows it to the model.
        return now.done(text=size_limits.as_result(data), value={"returned": data})

    said = await run.take_tool(step, perform, context.context)
    if not said.value:
        return said.text
    kind = callables.return_type(openai_tools.function_of(tool))
    return callables.as_type(kind, said.value["returned"])


async def _connected(server: Any) -> None:
    """A program connects its MCP servers before it runs its agent. Here that is Chordal's part."""
    if getattr(server, "session", True) is not None:
        return
    if (held := _connections.get(id(server))) is None or held.done():

        async def hold() -> None:
            async with server:
                await asyncio.Event().wait()

        held = _connections[id(server)] = asyncio.create_task(hold(), context=contextvars.Context())
    while server.session is None:
        if (await asyncio.wait([held], timeout=0.02))[0]:
            held.result()


def _context_type(agent: Any, seen: set[int]) -> Any:
    """From `Agent[Shop](...)`, or from the first of its functions that takes a context."""
    if not isinstance(agent, agents.Agent) or id(agent) in seen:
        return None
    seen.add(id(agent))
    own = getattr(getattr(agent, "__orig_class__", None), "__args__", [None])[0]
    functions = [agent.instructions, *map(openai_tools.function_of, agent.tools)]
    targets = (
        each if isinstance(each, agents.Agent) else (each._agent_ref or type(None))()
        for each in agent.handoffs
    )
    others = [*targets, *(getattr(each, "_agent_instance", None) for each in agent.tools)]
    found = [
        own,
        *map(contexts.type_taken_by, functions),
        *(_context_type(e, seen) for e in others),
    ]
    return next((each for each in found if each not in (None, Any)), None)
