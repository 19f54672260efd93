"""Claude Code's agent files: Markdown under front matter."""

import re
from pathlib import Path
from typing import Any

from chordal_cluster.extraction import data_files, front_matter
from chordal_cluster.extraction.front_matter import Field
from chordal_cluster.team.imports.agents import EVERY_TOOL, ImportedAgent
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.team.mcp import full_name
from chordal_schemas.team.spec import SKILL_TOOL
from chordal_schemas.text import listed

USED = {"name", "description", "tools", "disallowedTools", "model", "mcpServers", "permissionMode"}
USED |= {"skills"}
COSMETIC = {"color", "background", "isolation"}
UNUSED = {"hooks", "memory", "maxTurns", "effort", "initialPrompt", "allowed-tools"}
# Commas and spaces part tools, except within the parentheses of `Agent(a, b)`.
TOOL = re.compile(r"""[^\s,;()\[\]"']+(?:[ ]?\([^)]*\)?)?""")
# An agent's project is its copy of the workspace, where its tools and its commands start.
PROJECT_FOLDER = re.compile(r"\$\{CLAUDE_PROJECT_DIR(?::-[^}\n]{0,200})?}")


def read(file: Path, warnings: list[str]) -> tuple[ImportedAgent, list[Field]] | None:
    """The agent, and the MCP servers that it defines itself. Null if the file is no agent."""
    text = data_files.read_text(file, size_limits.TEAM_BYTES)
    if (found := front_matter.read(str(file), text, USED, COSMETIC | UNUSED)) is None:
        warnings.append(f"{file}: skipped, since it has no front matter.")
        return None
    fields, body = found
    if not fields.keys() & {"name", "description"}:
        warnings.append(f"{file}: skipped, since its front matter has no name or description.")
        return None

    absent = Field(None, f"{file}:1")
    name, tools = fields.get("name", absent), fields.get("tools", Field(EVERY_TOOL, absent.where))
    # A rule such as Bash(rm *) cannot be kept to, so the whole tool is withheld.
    denied = [each.partition("(")[0] for each in _tools(fields.get("disallowedTools", absent))]
    if fields.get("permissionMode", absent).text == "plan":
        denied += ["Write", "Edit", "Bash"]
    if ignored := [key for key in fields if key not in USED | COSMETIC]:
        warnings.append(f"{fields[ignored[0]].where}: ignored: {listed(ignored)}.")
    servers, defined = _servers(fields.get("mcpServers", absent))
    # A plugin's skill is named after its plugin.
    skills = [
        each.rpartition(":")[2] for each in _tools(fields.get("skills", absent), "skills by name.")
    ]
    agent = ImportedAgent(
        name=name.text or file.stem,
        where=name.where,
        description=fields.get("description", absent).text,
        instructions=PROJECT_FOLDER.sub(".", body),
        model=fields.get("model", absent).text or None,
        tools=_tools(tools) + servers,
        tools_where=tools.where,
        denied=denied,
        skills=skills or ([] if SKILL_TOOL in denied else None),
        guards_mcp=_guards_mcp(fields.get("hooks", absent).value),
    )
    return agent, defined


def skill_folders(file: Path) -> list[Path]:
    """Those of the project, the user or the plugin whose `agents` folder has the file."""
    for depth, folder in enumerate(file.absolute().parents):
        if folder.name == "agents" and folder.parent.name == ".claude":
            return [folder.with_name("skills"), folder.parents[1] / ".agents/skills"]
        if folder.name == "agents" and not depth:
            return [folder.with_name("skills")]
    return []


def _guards_mcp(hooks: Any) -> bool:
    """The built-in tools need no guard, since they change only a copy, in the sandbox."""
    before_calls = hooks.get("PreToolUse", []) if isinstance(hooks, dict) else None
    if not isinstance(before_calls, list):
        return "PreToolUse" in str(hooks)
    matchers = (each.get("matcher") if isinstance(each, dict) else None for each in before_calls)
    return any(re.search(r"mcp|__|^\W*$", str(each or "")) for each in matchers)


def _tools(field: Field, what: str = "tools, as in: Read, Grep, Bash") -> list[str]:
    value = [] if field.value is None else field.value
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in items):
        raise InputError(f"{field.where}: this should list {what}")
    found = TOOL.findall(re.sub(r"(?m)\s#.*$", "", ", ".join(items)))
    return [each.replace(" (", "(").removesuffix("(*)") for each in found if each != "-"]


def _servers(field: Field) -> tuple[list[str], list[Field]]:
    """`mcpServers` as entries of `tools`, and those of its items that define a server."""
    items = field.value if isinstance(field.value, list) else [field.value]
    defined = [Field(each, field.where) for each in items if isinstance(each, dict)]
    named = [each for each in items if not isinstance(each, dict | None)]
    names = _tools(Field(named, field.where))
    names += [name for each in defined for name in each.value]
    return [full_name(name) for name in names], defined
