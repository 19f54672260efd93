"""Claude Code's agent files: Markdown under front matter that is often not quite YAML."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal_cluster.extraction import data_files
from chordal_cluster.team.imports.agents import EVERY_TOOL, ImportedAgent
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.team.mcp import full_name
from chordal_schemas.text import listed

USED = {"name", "description", "tools", "disallowedTools", "model", "mcpServers", "permissionMode"}
COSMETIC = {"color", "background", "isolation"}
UNUSED = {"hooks", "skills", "memory", "maxTurns", "effort", "initialPrompt", "allowed-tools"}
FRONT_MATTER = re.compile(r"\s*^---[ \t]*\n(.*?)^-{3,}[ \t]*$", re.DOTALL | re.MULTILINE)
KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:""")
# Commas and spaces part tools, except within the parentheses of `Agent(a, b)`.
TOOL = re.compile(r"""[^\s,;()\[\]"']+(?:[ ]?\([^)]*\)?)?""")
# An agent's project is its copy of the workspace, where its tools and its commands start.
PROJECT_FOLDER = re.compile(r"\$\{CLAUDE_PROJECT_DIR(?::-[^}\n]{0,200})?}")


@dataclass(frozen=True)
class Field:
    value: Any
    where: str

    def at(self, place: object) -> str:
        """Lines within a field are not kept, so all that it holds is at its key."""
        return self.where


def read(file: Path, warnings: list[str]) -> tuple[ImportedAgent, list[Field]] | None:
    """The agent, and the MCP servers that it defines itself. Null if the file is no agent."""
    text = data_files.read_text(file, size_limits.TEAM_BYTES)
    found = FRONT_MATTER.match(text)
    if found is None:
        if re.match(r"\s*---\s*\n(name|description):", text):
            raise InputError(f"{file}:1: the front matter never ends. Close it with a line of ---.")
        warnings.append(f"{file}: skipped, since it has no front matter.")
        return None
    fields = _fields(file, found[1], text.count("\n", 0, found.start(1)) + 1)
    if not fields.keys() & {"name", "description"}:
        warnings.append(f"{file}: skipped, since its front matter has no name or description.")
        return None

    absent = Field(None, f"{file}:1")
    name, tools = fields.get("name", absent), fields.get("tools", Field(EVERY_TOOL, absent.where))
    # A rule such as Bash(rm *) cannot be kept to, so the whole tool is withheld.
    denied = [each.partition("(")[0] for each in _tools(fields.get("disallowedTools", absent))]
    if _text(fields.get("permissionMode", absent)) == "plan":
        denied += ["Write", "Edit", "Bash"]
    if ignored := [key for key in fields if key not in USED | COSMETIC]:
        warnings.append(f"{fields[ignored[0]].where}: ignored: {listed(ignored)}.")
    servers, defined = _servers(fields.get("mcpServers", absent))
    agent = ImportedAgent(
        name=_text(name) or file.stem,
        where=name.where,
        description=_text(fields.get("description", absent)),
        instructions=PROJECT_FOLDER.sub(".", text[found.end() :].strip()),
        model=_text(fields.get("model", absent)) or None,
        tools=_tools(tools) + servers,
        tools_where=tools.where,
        denied=denied,
        guards_mcp=_guards_mcp(fields.get("hooks", absent).value),
    )
    return agent, defined


def _guards_mcp(hooks: Any) -> bool:
    """The built-in tools need no guard, since they change only a copy, in the sandbox."""
    before_calls = hooks.get("PreToolUse", []) if isinstance(hooks, dict) else None
    if not isinstance(before_calls, list):
        return "PreToolUse" in str(hooks)
    matchers = (each.get("matcher") if isinstance(each, dict) else None for each in before_calls)
    return any(re.search(r"mcp|__|^\W*$", str(each or "")) for each in matchers)


def _fields(file: Path, text: str, first_line: int) -> dict[str, Field]:
    """Reads each field alone, so that one which is not YAML cannot spoil the others."""
    blocks: dict[str, tuple[int, list[str]]] = {}
    key = ""
    for number, line in enumerate(textwrap.dedent(text).split("\n"), first_line):
        starts = KEY.match(line)
        # Descriptions run on in unindented examples, with lines such as `user: "Review this"`.
        in_example = key == "description" and any("xample" in each for each in blocks[key][1])
        if starts and (not in_example or starts[1] in USED | COSMETIC | UNUSED):
            key = starts[1]
            if key in blocks and key in USED:
                raise InputError(f'{file}:{number}: the key "{key}" is repeated. Keep one.')
            blocks[key] = number, [line[starts.end() :]]
        elif key:
            blocks[key][1].append(line)
    return {
        key: Field(_value(key, "\n".join(lines)), f"{file}:{number}")
        for key, (number, lines) in blocks.items()
    }


def _value(key: str, text: str) -> Any:
    written = text.strip()
    if key == "description" and not written.startswith(("'", '"', "|", ">")):
        return " ".join(written.split())  # As YAML, it would end at the first " #".
    try:
        return data_files.parse_yaml(key, f"{key}: {text}\n")[key]
    except InputError:
        return written.lstrip("|>-+").strip()


def _text(field: Field) -> str:
    if isinstance(field.value, dict | list):
        raise InputError(f"{field.where}: this should be text, not a list or a mapping.")
    return "" if field.value is None else str(field.value).strip()


def _tools(field: Field) -> list[str]:
    value = [] if field.value is None else field.value
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in items):
        raise InputError(f"{field.where}: this should list tools, as in: Read, Grep, Bash")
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
