"""A function tool of the OpenAI Agents SDK: its approval rule, its call and its errors."""

import asyncio
import copy
import inspect
import json
from typing import Any

import agents
from agents import tool as sdk
from agents.tool_context import ToolContext

from chordal_cluster.store import call_digests
from chordal_schemas.errors import NoEffectError
from chordal_worker_pool.tools.frameworks import Called, Described, contexts


def function_of(tool: object) -> Any:
    """Null unless it was made by `function_tool`."""
    return getattr(tool, "__wrapped__", None)


def parsed(tool: agents.FunctionTool, written: str) -> dict[str, Any]:
    try:
        if isinstance(arguments := json.loads(written or "{}"), dict):
            return arguments
    except ValueError:
        pass
    raise agents.ModelBehaviorError(f"Invalid JSON input for tool {tool.name}")


def is_about_arguments(error: Exception) -> bool:
    """The SDK has refused them, so the tool's function has not begun."""
    return isinstance(error, agents.ModelBehaviorError) and str(error).startswith(
        "Invalid JSON input"
    )


async def needs_approval(
    tool: agents.FunctionTool, context: Any, arguments: dict[str, Any]
) -> bool:
    """A rule sees what the tool will get, with "500" as 500. If it fails, a person is asked."""
    if not callable(rule := tool.needs_approval):
        return bool(rule)
    fields = tool.params_json_schema.get("properties", {})
    defaults = {name: each["default"] for name, each in fields.items() if "default" in each}
    values = defaults | call_digests.canonical(arguments, tool.params_json_schema)
    try:
        said = rule(context, values, context.tool_call_id)
        return bool(await said if inspect.isawaitable(said) else said)
    except Exception:
        return True


async def invoked(tool: agents.FunctionTool, context: Any, arguments: str | dict[str, Any]) -> Any:
    """Raises what the tool does. The SDK would return that as text, as if the call had worked."""
    raising = sdk.set_function_tool_failure_error_function(copy.copy(tool), None)
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return await raising.on_invoke_tool(context, written)


async def told_of(tool: agents.FunctionTool, context: Any, error: Exception) -> str:
    """What the SDK tells its model of that error, if it does not raise it."""
    handle = sdk.maybe_invoke_function_tool_failure_error_function
    if (text := await handle(function_tool=tool, context=context, error=error)) is None:
        raise error
    return text


def described(tool: agents.FunctionTool) -> Described:
    if tool.tool_input_guardrails or tool.tool_output_guardrails:
        raise ValueError("its guardrails would not run. Write them as hooks.")
    if getattr(tool, "_is_agent_tool", False):
        raise ValueError(
            "it is an agent, whose model calls would not count. Make it a worker's `agent`."
        )
    approval: Any = "by rule" if callable(tool.needs_approval) else bool(tool.needs_approval)
    return Described(tool.name, tool.description, tool.params_json_schema, approval)


async def asks(tool: agents.FunctionTool, call: Called) -> bool:
    return await needs_approval(tool, _context(tool, call), call.arguments)


async def run(tool: agents.FunctionTool, call: Called) -> Any:
    context, is_enabled = _context(tool, call), tool.is_enabled
    said = (
        is_enabled(context, agents.Agent(name=call.worker)) if callable(is_enabled) else is_enabled
    )
    if not (await said if inspect.isawaitable(said) else said):
        raise NoEffectError("The tool is not enabled for this job.")
    try:
        async with asyncio.timeout(tool.timeout_seconds):
            return await invoked(tool, context, call.arguments)
    except agents.ModelBehaviorError as error:
        raise NoEffectError(str(error)) if is_about_arguments(error) else error from None


def _context(tool: agents.FunctionTool, call: Called) -> ToolContext[Any]:
    own = contexts.as_type(contexts.type_taken_by(function_of(tool)), call.context)
    written = json.dumps(call.arguments)
    return ToolContext(own, tool_name=tool.name, tool_call_id=call.key, tool_arguments=written)
