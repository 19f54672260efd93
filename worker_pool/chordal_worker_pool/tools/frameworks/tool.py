"""One such tool, with its own name, schema and approval flag."""

import copy
import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.providers import tool_schemas
from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.steps.output_schema import OutputSchema
from chordal_cluster.steps.tools import Arguments, Tool
from chordal_cluster.team import team_code
from chordal_schemas import size_limits
from chordal_schemas.errors import CodeFailed, InputError
from chordal_schemas.team.spec import ToolSpec
from chordal_worker_pool.tools.frameworks import Called
from chordal_worker_pool.worker import Attempt

MODULES = {
    "pydantic_ai.Tool": "pydantic_tools",
    "agents.FunctionTool": "openai_tools",
    "langchain_core.BaseTool": "langchain_tools",
}


def module_for(tool: object) -> ModuleType | None:
    """By the names of its classes, so that no framework is imported in order to ask."""
    for kind in type(tool).__mro__:
        if own := MODULES.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}"):
            return importlib.import_module(f"{__package__}.{own}")
    return None


class FrameworkTool(Tool):
    def __init__(self, folder: Path, spec: ToolSpec, module: ModuleType) -> None:
        try:
            own = module.described(team_code.load(folder, spec.use))
        except Exception as error:
            raise InputError(f"{spec.use} cannot be a tool: {error}") from None
        self.spec = spec.model_copy(update={"approval": True}) if own.approval is True else spec
        self.repeatable, self.has_rule = spec.repeatable, own.approval == "by rule"
        name = tool_schemas.portable_name(own.name)
        self.definition = ToolDefinition(
            name=name, description=own.description, parameters_json_schema=own.schema
        )
        self._schema = OutputSchema(folder, own.schema)
        self._code = TeamFunction(folder, f"{__name__}:call", size_limits.as_result)

    def checked(self, arguments: Arguments) -> Arguments:
        values = self.defaults | tool_schemas.own_names(self.definition, arguments)
        # A name that the model was not offered may be that of an argument which is injected.
        if not self.definition.parameters_json_schema.get("additionalProperties"):
            values = {name: each for name, each in values.items() if name in self.parameters}
        if problems := self._schema.validated(values)[0]:
            raise InputError(f"Wrong arguments: {'; '.join(problems[:10])}")
        return values

    def completed(self, arguments: Arguments) -> Arguments:
        return self.checked(arguments)

    def visible(self, arguments: Arguments) -> Arguments:
        return arguments

    async def why_ask(self, attempt: Attempt, arguments: Arguments) -> str:
        try:
            asks = self.has_rule and await self._call("asks", attempt, arguments) == "true"
        except CodeFailed:
            asks = True
        return "The tool's own rule asks for approval." * asks

    async def run(self, attempt: Attempt, arguments: Arguments, key: str) -> str:
        return await self._call("run", attempt, arguments, key)

    async def _call(self, what: str, attempt: Attempt, arguments: Arguments, key: str = "") -> str:
        own = copy.deepcopy([arguments, attempt.assignment.context])
        called = Called(own[0], own[1], attempt.worker.name, key, self.spec.approval is True)
        given = [self._code.folder, self.spec.use, what, called]
        return str(await self._code.call(given, isolate=self.spec.process))


async def call(folder: Path, reference: str, what: str, called: Called) -> Any:
    """This is team code: it runs on the team's loop, or in a process of its own."""
    tool = team_code.load(folder, reference)
    return await getattr(module_for(tool), what)(tool, called)
