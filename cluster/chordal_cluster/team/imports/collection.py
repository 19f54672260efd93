"""Gathers all that a team imports, and joins it with the team's own `workers`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chordal_cluster.extraction import data_files
from chordal_cluster.team import team_path
from chordal_cluster.team.imports import agents, claude_code, crewai, mcp_configs
from chordal_cluster.team.imports.agents import ImportedAgent
from chordal_cluster.team.imports.mcp_configs import ImportedServer
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.team import mcp
from chordal_schemas.team.spec import SUPERVISOR, ModelSpec
from chordal_schemas.text import listed

MOST_FILES = 2000


@dataclass
class Imports:
    agents: dict[str, ImportedAgent] = field(default_factory=dict)
    servers: dict[str, ImportedServer] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    skill_folders: dict[Path, None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, path: Path) -> None:
        """Read a file, or a folder of Claude Code agents. Of two with one name, the first stays."""
        for file in _agent_files(path) if path.is_dir() else [path]:
            if file.resolve() in self.files:
                continue
            self.files.append(file.resolve())
            if not team_path.is_markdown(file):
                self._add_document(file)
            elif found := claude_code.read(file, self.warnings):
                agent, definitions = found
                self._add_agent(agent)
                self.skill_folders |= dict.fromkeys(claude_code.skill_folders(file))
                for each in definitions:
                    self._add_servers(mcp_configs.defined(each.value, file, each.at))

    def _add_document(self, file: Path) -> None:
        document = data_files.read(file, size_limits.TEAM_BYTES, comments=True)
        if team_path.is_crew(document.data):
            for agent in crewai.read(document, self.warnings):
                self._add_agent(agent)
        elif (section := mcp_configs.section_of(document.data)) is not None:
            self._add_servers(mcp_configs.read(document, section, file))
        else:
            raise InputError(
                f"{file}:1: this is neither CrewAI's agents, which each have a `role`, nor an MCP "
                "config, which has `mcpServers` or `servers`."
            )

    def _add_agent(self, agent: ImportedAgent) -> None:
        name = team_path.slug(agent.name) or "agent"
        if name.casefold() == SUPERVISOR:
            name += "-agent"
        first = next((a for n, a in self.agents.items() if n.casefold() == name.casefold()), None)
        if first:
            self.warnings.append(f'{agent.where}: skipped, since {first.where} is also "{name}".')
            return
        if name != agent.name:
            self.warnings.append(f'{agent.where}: "{agent.name}" is named "{name}" here.')
        self.agents[name] = replace(agent, name=name)

    def _add_servers(self, servers: Iterable[ImportedServer]) -> None:
        for server in servers:
            name = server.spec.name
            same = mcp.full_name(name)
            first = next((s for n, s in self.servers.items() if mcp.full_name(n) == same), None)
            if first is None:
                self.servers[name] = server
            elif first.spec != server.spec:
                text = f'skipped, since {first.where} also defines the MCP server "{name}".'
                self.warnings.append(f"{server.where}: {text}")

    def joined(self, own: Mapping[str, Any], models: Mapping[str, ModelSpec]) -> dict[str, Any]:
        """The team file's `workers`, each over any agent of its name, then the other agents."""
        workers = dict(own)
        unmapped: dict[str, None] = {}
        for name, agent in self.agents.items():
            entry = {} if own.get(name) is None else own[name]
            if not isinstance(entry, dict):
                continue
            worker: dict[str, Any] = {"description": agent.description}
            if not entry.keys() & {"function", "command", "team"}:
                worker |= {"instructions": agent.instructions, "sees_goal": True, **agent.settings}
                if agent.skills is not None and "agent" not in entry:
                    worker["skills"] = agent.skills
                if "tools" not in entry:
                    tools, warnings = agent.usable_tools(self.servers)
                    worker["tools"] = [
                        {"use": each, "approval": agent.guards_mcp and mcp.is_mcp(each)}
                        for each in tools
                    ]
                    self.warnings += warnings
                if agent.model and "model" not in entry:
                    worker["model"] = agents.model_for(agent.model, models)
                    if worker["model"] is None and agent.model != "inherit":
                        unmapped[agent.model] = None
            workers[name] = worker | entry
        if unmapped:
            self.warnings.append(
                f"The default model stands in for {listed(unmapped)}. To choose another, "
                "add that name to `models` in team.yaml."
            )
        return workers


def _agent_files(folder: Path) -> Iterator[Path]:
    seen: set[str] = set()
    count = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(each for each in folders if each[0] != "." and each != "node_modules")
        files = [Path(parent, name) for name in sorted(names) if name[0] != "."]
        files = [each for each in files if team_path.is_markdown(each) and each.name != "SKILL.md"]
        if (count := count + len(files) + 1) > MOST_FILES:
            raise InputError(f"{folder} is too large to import. Name the folder of the agents.")
        yield from files
