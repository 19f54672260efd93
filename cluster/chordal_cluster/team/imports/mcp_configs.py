"""MCP configs, as Claude Code, Claude Desktop, Cursor and VS Code write them. Starts nothing."""

import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from chordal_cluster.extraction.data_files import DataFile
from chordal_cluster.secrets import known_secrets
from chordal_schemas.errors import InputError
from chordal_schemas.records import Record
from chordal_schemas.size_limits import TEAM_BYTES, too_large
from chordal_schemas.team.mcp import McpServerSpec
from chordal_schemas.team.values import Seconds
from chordal_schemas.validation import MistakesError, Place, validated

SECTIONS = (("mcpServers",), ("servers",), ("mcp", "servers"))
TRANSPORTS: dict[str, Literal["stdio", "http", "sse"]] = {
    "stdio": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}
VARIABLE = re.compile(r"\$\{(?:(env|input):(?!-))?([\w.-]+)(?::-([^}]*))?\}")
ROOT_VARIABLES = ("workspaceFolder", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT")
DEFAULT_SECONDS = 60.0

Word = Annotated[
    str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, int | float) else v)
]


class _Entry(Record):
    type: str | None = None
    command: str = ""
    args: list[Word] = Field(default_factory=list)
    env: dict[str, Word | None] = Field(default_factory=dict)
    cwd: str = "."
    url: str = Field(default="", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, Word] = Field(default_factory=dict)
    timeout: Seconds | None = None
    disabled: bool = False


@dataclass(frozen=True)
class ImportedServer:
    spec: McpServerSpec
    where: str
    problems: list[str]
    """Why it cannot be used here. They are mistakes only if a worker lists it."""


def section_of(data: Any) -> Place | None:
    """Where a document lists its servers, or null if it is no MCP config."""
    if not isinstance(data, dict):
        return None
    for section in SECTIONS:
        holder = data if len(section) == 1 else data.get(section[0])
        if isinstance(holder, dict) and section[-1] in holder:
            return section
    bare = any(isinstance(v, dict) and v.keys() & {"command", "url"} for v in data.values())
    return () if bare else None


def read(document: DataFile, section: Place, file: Path) -> list[ImportedServer]:
    servers = document.data
    for step in section:
        servers = servers[step]
    if not isinstance(servers, dict):
        raise InputError(f"{document.where(section)}: this should map names to MCP servers.")
    return defined(servers, file, lambda place: document.where((*section, *place)))


def defined(
    servers: dict[str, Any], file: Path, where: Callable[[Place], str]
) -> list[ImportedServer]:
    found, room = [], TEAM_BYTES
    for name, data in servers.items():
        reader = _Reader(name, _root(file), where, room)
        found.append(reader.read(data))
        room = reader.room
    return [each for each in found if each]


def _root(file: Path) -> Path:
    """The project that a config belongs to, where its servers start."""
    folder = Path(os.path.abspath(file)).parent
    for each in (folder, *folder.parents[:2]):
        if each.name in (".claude", ".vscode", ".cursor"):
            return each.parent
    agents = (each for each in folder.parents if each.parts[-2:] == (".claude", "agents"))
    return next((each.parents[1] for each in agents), folder)


@dataclass
class _Reader:
    name: str
    root: Path
    where: Callable[[Place], str]
    room: int
    """For the values of variables, in the whole file."""
    problems: list[str] = field(default_factory=list)
    unset: dict[str, Place] = field(default_factory=dict)

    def read(self, data: Any) -> ImportedServer | None:
        entry = self._entry(data)
        if entry.disabled:
            return None
        kind = re.sub("[-_]", "", entry.type or self._likely_type(entry)).lower()
        if kind not in TRANSPORTS:
            self._problem(f'has the type "{entry.type}". Use stdio, http or sse.', "type")
        elif not data.keys() & {"command", "url"} and not entry.url:
            raise InputError(self._say("needs a `command` to start, or a `url`."))
        elif not (entry.command if kind == "stdio" else entry.url):
            self._problem("needs a `command` to start, or a `url`.")
        for key in sorted(data.keys() & {"envFile", "headersHelper"}):
            self._problem(f"has `{key}`, which is not read. Use ${{VAR}} in its place.", key)

        url = self._fill(entry.url, "url")
        if url and not self.unset and kind in TRANSPORTS and not re.match("https?://", url):
            self._problem("needs a `url` that starts with http:// or https://.", "url")
        headers = {k: self._fill(v, "headers", k).strip() for k, v in entry.headers.items()}
        folder = self.root / os.path.expanduser(self._fill(entry.cwd, "cwd"))
        env = {k: self._fill(v, "env", k) for k, v in entry.env.items() if v is not None}
        spec = McpServerSpec(
            name=self.name,
            transport=TRANSPORTS.get(kind, "http"),
            command=self._command(entry, folder),
            folder=str(folder),
            env={"CLAUDE_PROJECT_DIR": str(self.root)} | env,
            url=url,
            headers={key: value for key, value in headers.items() if value},
            call_seconds=_seconds(entry.timeout) or _from_environment("MCP_TOOL_TIMEOUT"),
            start_seconds=_from_environment("MCP_TIMEOUT"),
        )
        known_secrets.learn_settings([*env.items(), *spec.headers.items(), ("url", url)])
        if self.unset:
            text = f"needs variables that are not set: {', '.join(self.unset)}."
            self._problem(text, *next(iter(self.unset.values())))
        return ImportedServer(spec, self.where((self.name,)), self.problems)

    def _entry(self, data: Any) -> _Entry:
        if not isinstance(data, dict):
            raise InputError(self._say("should be a mapping with a `command` or a `url`."))
        try:
            return validated(_Entry, {k: v for k, v in data.items() if v is not None})
        except MistakesError as error:
            # The wrong value is not repeated, since it may hold a key.
            wrong = [(m.text.partition(", but is ")[0], m.place) for m in error.mistakes]
            lines = [self._say(f"is wrong: {text.rstrip('.')}.", *place) for text, place in wrong]
            raise InputError("\n".join(lines)) from None

    def _likely_type(self, entry: _Entry) -> str:
        if entry.command or not entry.url:
            return "stdio"
        return "sse" if entry.url.partition("?")[0].rstrip("/").endswith("/sse") else "http"

    def _command(self, entry: _Entry, folder: Path) -> list[str]:
        program = os.path.expanduser(self._fill(entry.command, "command"))
        words = [self._fill(word, "args", i) for i, word in enumerate(entry.args)]
        known_secrets.learn_settings(zip(["", *words], words, strict=False))
        if " " not in program or words or shutil.which(program) or (folder / program).exists():
            return [program, *words] if program else []
        try:
            return shlex.split(program)  # Cursor takes a whole command line here.
        except ValueError:
            return [program]

    def _fill(self, text: str, *place: str | int) -> str:
        def value(match: re.Match[str]) -> str:
            kind, name, default = match.groups()
            if kind is None and name in (*ROOT_VARIABLES, "userHome"):
                return str(Path.home() if name == "userHome" else self.root)
            if kind == "input":  # VS Code would ask a person.
                name = re.sub(r"\W", "_", name).upper()
            if name not in os.environ and default is None:
                self.unset.setdefault(name, place)
            given = os.environ.get(name, "")
            self.room -= len(given)
            if self.room < 0:
                error = too_large("with its variables filled in", TEAM_BYTES)
                raise InputError(self._say(str(error), *place))
            known_secrets.learn_settings([(name, given)])
            return given or default or ""

        return VARIABLE.sub(value, text)

    def _say(self, text: str, *place: str | int) -> str:
        return f'{self.where((self.name, *place))}: MCP server "{self.name}" {text}'

    def _problem(self, text: str, *place: str | int) -> None:
        self.problems.append(self._say(text, *place))


def _seconds(timeout: float | None) -> float | None:
    """Some clients write seconds here, and others milliseconds."""
    return timeout / 1000 if timeout and timeout >= 1000 else timeout


def _from_environment(variable: str) -> float:
    text = os.environ.get(variable, "").strip()
    if text and not re.fullmatch("[1-9][0-9]{0,11}", text):
        raise InputError(f'{variable} should be a number of milliseconds, but is "{text}".')
    return int(text) / 1000 if text else DEFAULT_SECONDS
