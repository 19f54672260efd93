"""A tool of LangChain, which LangGraph's graphs use too."""

import typing
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool

from chordal_schemas.errors import NoEffectError
from chordal_worker_pool.tools.frameworks import Called, Described, contexts


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """Without the arguments that are injected."""
    if tool.args_schema is None:  # It takes one text.
        return dict(convert_to_openai_tool(tool)["function"]["parameters"])
    schema: Any = tool.tool_call_schema
    return schema if isinstance(schema, dict) else dict(schema.model_json_schema())


def described(tool: BaseTool) -> Described:
    for name, kind in _injected(tool).items():
        if not _is_runtime(kind):
            raise ValueError(f'only a graph can give it its argument "{name}".')
    return Described(tool.name, tool.description, schema_of(tool))


async def run(tool: BaseTool, call: Called) -> Any:
    config: Any = {"configurable": call.context}
    arguments = call.arguments | {
        name: _runtime(kind, call, config) for name, kind in _injected(tool).items()
    }
    try:
        tool._to_args_and_kwargs(dict(arguments), call.key)
    except ValueError as error:
        raise NoEffectError(f"Wrong arguments: {error}") from None
    asked: Any = {"type": "tool_call", "id": call.key, "name": tool.name, "args": arguments}
    result = await tool.ainvoke(asked, config)
    if isinstance(result, ToolMessage) and result.status == "error":
        raise ToolException(result.text)
    return result.content if isinstance(result, ToolMessage) else result


def _injected(tool: BaseTool) -> dict[str, Any]:
    """Their types. LangChain itself fills in the id of the call."""
    if isinstance(tool.args_schema, dict | None):
        return {}
    shown = schema_of(tool).get("properties", {})
    fields = getattr(tool.get_input_schema(), "model_fields", {})
    return {
        name: each.annotation
        for name, each in fields.items()
        if name not in shown and each.alias not in shown and each.is_required()
        if not any(
            m is InjectedToolCallId or isinstance(m, InjectedToolCallId) for m in each.metadata
        )
    }


def _is_runtime(kind: Any) -> bool:
    return getattr(typing.get_origin(kind) or kind, "__name__", "") == "ToolRuntime"


def _runtime(kind: Any, call: Called, config: Any) -> Any:
    context = contexts.as_type(next(iter(typing.get_args(kind)), None), call.context)
    given: dict[str, Any] = {
        "state": {},
        "store": None,
        "stream_writer": lambda _: None,
        "tool_call_id": call.key,
    }
    return (typing.get_origin(kind) or kind)(context=context, config=config, **given)
