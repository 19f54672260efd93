"""A `Tool` of Pydantic AI."""

import asyncio
import inspect
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, RunContext, Tool
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model
from pydantic_ai.usage import RunUsage

from chordal_cluster.steps.output_schema import problems_in
from chordal_schemas.errors import NoEffectError
from chordal_worker_pool.tools.frameworks import Called, Described, contexts


class WorkersModel(Model):
    """Stands where Pydantic AI wants a model, and Chordal makes the calls."""

    model_name, system = "the worker's model", "chordal"

    async def request(self, *_: Any, **__: Any) -> Any:
        raise UserError("Only Chordal's gateway can call the worker's model.")


def described(tool: Tool[Any]) -> Described:
    schema = tool.tool_def.parameters_json_schema
    return Described(tool.name, tool.description, schema, tool.requires_approval)


async def run(tool: Tool[Any], call: Called) -> Any:
    functions = (tool.function, tool.prepare, tool.args_validator)
    deps = contexts.as_type(
        next(filter(None, map(contexts.type_taken_by, functions)), None), call.context
    )
    about: dict[str, Any] = {
        "tool_name": tool.name,
        "tool_call_id": call.key,
        "tool_call_approved": call.is_approved,
    }
    context = RunContext(deps=deps, model=WorkersModel(), usage=RunUsage(), **about)
    if await tool.prepare_tool_def(context) is None:
        raise NoEffectError("The tool is not enabled for this job.")
    try:
        arguments = tool.function_schema.validator.validate_python(call.arguments)
    except ValidationError as error:
        raise NoEffectError(f"Wrong arguments: {'; '.join(problems_in(error))}") from None
    try:
        if tool.args_validator and inspect.isawaitable(
            said := tool.args_validator(context, **arguments)
        ):
            await said
        async with asyncio.timeout(tool.timeout):
            result = await tool.function_schema.call(arguments, context)
    except ApprovalRequired:
        raise NoEffectError(
            "It needs approval, so give it `approval: true` in the team file."
        ) from None
    return getattr(result, "return_value", result)
