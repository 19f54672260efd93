"""The tools that one agent has: only those that its worker lists."""

import functools

from chordal_cluster.steps.tools import Tool
from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import InputError
from chordal_schemas.team.mcp import is_mcp
from chordal_schemas.team.spec import BUILT_IN_TOOLS, SKILL_TOOL, ToolSpec, WorkerSpec
from chordal_worker_pool.tools import skills
from chordal_worker_pool.tools.built_in import BuiltInTool
from chordal_worker_pool.tools.frameworks.tool import FrameworkTool, module_for
from chordal_worker_pool.tools.python import FunctionTool
from chordal_worker_pool.worker import Attempt


class Toolbox:
    def __init__(self, team: Team, spec: WorkerSpec) -> None:
        self._team = team
        tools = [_tool(team, each) for each in spec.tools if not is_mcp(each.use)]
        self._tools = {tool.definition.name: tool for tool in tools}
        for tool in tools:
            if (other := self._tools[tool.definition.name]) is not tool:
                name = tool.definition.name
                raise InputError(f'{tool.spec.use} and {other.spec.use} are both named "{name}".')
        self._from_servers = [each for each in spec.tools if is_mcp(each.use)]
        if self._from_servers:
            # The SDK is slow to import: do it as the process starts, and only if it is needed.
            from chordal_worker_pool.tools.mcp.tools import changes, open_tools

            self._open_tools, self._changes = open_tools, changes

    def version(self, attempt: Attempt) -> int:
        """Differs once an MCP server has changed its tools. They should then be opened again."""
        return self._changes(attempt, self._from_servers) if self._from_servers else 0

    async def open(self, attempt: Attempt) -> dict[str, Tool]:
        """By the names that the model calls them."""
        found = self._tools
        if SKILL_TOOL not in found and await skills.of(attempt):
            found = found | {SKILL_TOOL: self._skill_tool}
        if self._from_servers:
            found = found | await self._open_tools(attempt, self._from_servers)
        return found

    @functools.cached_property
    def _skill_tool(self) -> Tool:
        return BuiltInTool(self._team, ToolSpec(use=SKILL_TOOL))


def _tool(team: Team, spec: ToolSpec) -> Tool:
    if spec.use in BUILT_IN_TOOLS:
        return BuiltInTool(team, spec)
    module = module_for(team_code.load(team.folder, spec.use))
    return FrameworkTool(team.folder, spec, module) if module else FunctionTool(team.folder, spec)
