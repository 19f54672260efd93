"""An agent as another tool's file describes it, and the worker that it becomes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from chordal_cluster.models import catalog
from chordal_schemas.team import mcp
from chordal_schemas.team.spec import BUILT_IN_TOOLS, SKILL_TOOL, ModelSpec
from chordal_schemas.text import listed

EVERY_TOOL = "*"
PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_-]*)\}")


@dataclass(frozen=True)
class ImportedAgent:
    name: str
    where: str
    """Its file and line."""
    description: str
    instructions: str
    model: str | None
    tools: list[str]
    tools_where: str
    denied: list[str] = field(default_factory=list)
    skills: list[str] | None = None
    guards_mcp: bool = False
    """A hook checks its calls of MCP tools. No hook is run here, so a person must."""
    templated: bool = False
    """Its instructions hold {placeholders}, which a job's input fills."""
    settings: dict[str, Any] = field(default_factory=dict)

    def denies(self, tool: str) -> bool:
        return any(
            fnmatchcase(tool, each) or (mcp.is_mcp(each) and tool.startswith(f"{each}__"))
            for each in self.denied
        )

    def usable_tools(self, servers: Collection[str]) -> tuple[list[str], list[str]]:
        """The tools that it gets here, and warnings about the others."""
        wanted = [*BUILT_IN_TOOLS, *self.tools] if EVERY_TOOL in self.tools else self.tools
        named = [
            t
            for t in dict.fromkeys(wanted)
            if t not in (EVERY_TOOL, SKILL_TOOL) and not self.denies(t)
        ]
        usable = [each for each in named if each in BUILT_IN_TOOLS or mcp.server_of(each, servers)]
        lacking: dict[str, list[str]] = {}
        for each in named:
            if each not in usable:
                lacking.setdefault(_why_lacking(each), []).append(each)
        return usable, [
            f'{self.tools_where}: "{self.name}" goes without {listed(tools)}: {why}'
            for why, tools in lacking.items()
        ]


def _why_lacking(tool: str) -> str:
    if mcp.is_mcp(tool):
        return "no such MCP server is imported. Add its config to `import` in team.yaml."
    if tool.partition("(")[0] in BUILT_IN_TOOLS:
        return "a tool cannot be narrowed to a pattern. List it whole, if that is safe."
    return "Chordal has no such tool."


def model_for(named: str, models: Mapping[str, ModelSpec]) -> str | None:
    """The team's model for a name that another tool knows, or null for the default."""
    if named in models or named.partition(":")[0] in (*catalog.KEY_VARIABLES, catalog.LOCAL):
        return named
    bare = named.rpartition("/")[2]
    same = [alias for alias, spec in models.items() if spec.name.split(":", 1)[-1] == bare]
    family = re.findall(r"\b(sonnet|opus|haiku|fable)\b", named.lower())
    return next((each for each in (bare, *same, named.lower(), *family) if each in models), None)
