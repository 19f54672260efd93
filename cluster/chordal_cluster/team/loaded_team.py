"""A loaded team: its file's contents, its folder and its sub-teams."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from chordal_cluster.models import catalog
from chordal_cluster.skills import catalog as skill_catalog
from chordal_cluster.skills.catalog import Catalog
from chordal_cluster.team import idle_settings, team_code, team_path
from chordal_cluster.team.imports.collection import Imports
from chordal_schemas.errors import InputError
from chordal_schemas.team import mcp
from chordal_schemas.team.spec import (
    BUILT_IN_TOOLS,
    SKILL_TOOL,
    SUPERVISOR,
    ModelSpec,
    TeamSpec,
    TeamView,
    WorkerSpec,
    WorkerView,
)
from chordal_schemas.text import listed, suggestion


def address(home: str, name: str) -> str:
    return name if name == home else f"{home}/{name}"


@dataclass(eq=False)
class Team:
    spec: TeamSpec
    path: Path
    """Its file, or its folder of agents."""
    models: dict[str, ModelSpec]
    """Its own, and those of the teams above it."""
    home: str
    """The name of the team that jobs are submitted to: this one, or the one at the top."""
    imports: Imports = field(default_factory=Imports, repr=False)
    naming: team_path.Naming = field(default=team_path.as_written, repr=False)
    sub_teams: dict[str, "Team"] = field(default_factory=dict, repr=False)
    """By the name of the worker that each stands behind."""
    fixed_models: Mapping[str, str] = field(default_factory=dict)
    """By role, the models that are used whichever it names."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def address(self) -> str:
        """Its name on a Redis, where other teams may have sub-teams of the same name."""
        return address(self.home, self.name)

    @functools.cached_property
    def owner(self) -> str:
        """The outermost team whose folder holds this one as a sub-team, or else this team."""
        outermost = team_path.enclosing(self.path)
        return team_path.read(outermost, self.naming) if outermost else self.name

    @property
    def index_name(self) -> str:
        """By where its folder is, so that `index --team SUB-TEAM` and a job agree on it."""
        return address(self.owner, self.name)

    @functools.cached_property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @functools.cached_property
    def skills(self) -> Catalog:
        own = [self.folder / os.path.expanduser(each) for each in self.spec.skills]
        found = skill_catalog.in_folders([*own, *self.imports.skill_folders])
        if own and not (found.skills or found.warnings):
            found.warnings.append(f"{self.path}: no folder under `skills` has a SKILL.md.")
        return found

    def all_workers(self) -> list[WorkerSpec]:
        """Of this team and of every team below it."""
        return [worker for team in self.tree().values() for worker in team.spec.workers.values()]

    def servers_used(self) -> dict[str, mcp.McpServerSpec]:
        """The MCP servers that some worker lists."""
        uses = {tool.use for worker in self.spec.workers.values() for tool in worker.tools}
        used = {mcp.server_of(use, self.imports.servers) for use in filter(mcp.is_mcp, uses)}
        return {name: each.spec for name, each in self.imports.servers.items() if name in used}

    def warnings(self) -> list[str]:
        """What was skipped or changed on import, or has no effect, in the whole tree."""
        teams = self.tree().values()
        imported = (text for t in teams for text in (*t.imports.warnings, *t.skills.warnings))
        models = filter(None, map(catalog.unknown_provider, self.models_used(None)))
        return [*dict.fromkeys([*imported, *models, *idle_settings.of([t.spec for t in teams])])]

    def notes(self) -> list[str]:
        tools = (t for worker in self.all_workers() for t in worker.tools if not mcp.is_mcp(t.use))
        unmarked = (t for t in tools if not (t.repeatable or t.approval or t.use in BUILT_IN_TOOLS))
        effects = dict.fromkeys(tool.name for tool in unmarked)
        text = (
            f"These tools count as having side effects: {listed(effects)}. If one raises or is cut "
            "off, a person may be asked before it runs again.\nMark one that only looks things up "
            "as {use: tools.py:NAME, repeatable: true}."
        )
        return [text] if effects else []

    def queue(self, role: str) -> str:
        return f"{self.address}.{role}"

    def queues(self, role: str, top: "Team") -> list[str]:
        """A process that is given only a sub-team's folder also serves it as that sub-team."""
        return list(dict.fromkeys([self.queue(role), f"{address(top.owner, self.name)}.{role}"]))

    def tool_role(self, worker: str, tool: str) -> str:
        return f"{self.queue(worker)}:{tool}"

    @functools.cached_property
    def roster(self) -> list[str]:
        """Every queue and tool in the tree. It tells one version of a team from another."""
        roles = []
        for team in self.tree().values():
            roles.append(team.queue(SUPERVISOR))
            for name, worker in team.spec.workers.items():
                roles += [team.queue(name), *(team.tool_role(name, t.name) for t in worker.tools)]
        return sorted(roles)

    def tree(self) -> dict[str, "Team"]:
        """This team and every team below it, by name."""
        found, waiting = {}, [self]
        for team in waiting:
            if team.name not in found:
                found[team.name] = team
                waiting.extend(team.sub_teams.values())
        return found

    def workers_named(self, names: list[str]) -> list[tuple["Team", str]]:
        """The workers that `NAME` or `TEAM.NAME` stand for; with no names, all in the tree."""
        workers = [(team, name) for team in self.tree().values() for name in team.spec.workers]
        every = {f"{team.name}.{name}": (team, name) for team, name in workers}
        queues = {team.queue(name): (team, name) for team, name in workers}
        known = {name: (self, name) for name in self.spec.workers} | every | queues
        for name in names:
            if name not in known:
                choices = [each.removeprefix(f"{self.name}.") for each in every]
                raise InputError(f'The team has no worker "{name}". {suggestion(name, choices)}')
        return list(dict.fromkeys(known[name] for name in names or every))

    def unknown_tool(self, name: str) -> str | None:
        """A hint, if no worker of the whole tree can have a tool of that name."""
        tools = {tool.name for worker in self.all_workers() for tool in worker.tools}
        servers = [server for each in self.tree().values() for server in each.servers_used()]
        if name in (*tools, SKILL_TOOL) or mcp.server_of(name, servers):
            return None
        may_be_step = any(each._may_have_step(name) for each in self.tree().values())
        return None if may_be_step else suggestion(name, tools)

    def _may_have_step(self, name: str) -> bool:
        """Only the code has their names. A function's stand there as strings."""
        workers = self.spec.workers.values()
        if any(w.agent or (w.function and ".py" not in w.function) for w in workers):
            return True
        sources = team_code.source_files(self.folder) if any(w.function for w in workers) else []
        quoted = re.compile(rb"step\(\s*f?['\"](%b['\"]|[^'\"]*\{)" % re.escape(name.encode()))
        return any(quoted.search(each.read_bytes()) for each in sources if each.is_file())

    def shows_evidence(self, worker: str) -> bool:
        """A sub-team's changes hold those of all its workers. One that is gone shows none."""
        if (own := self.spec.workers.get(worker)) is None:
            return False
        below = self.sub_teams[worker].all_workers() if worker in self.sub_teams else []
        return all(w.output is None if w.evidence is None else w.evidence for w in (own, *below))

    def denies(self, worker: str, server: str, tool: str) -> bool:
        """Whether an imported agent's file disallows an MCP tool that its worker lists."""
        return bool((agent := self.imports.agents.get(worker)) and agent.denies(tool))

    def model(
        self, role: str, default: str | None, override: str | None = None
    ) -> catalog.ResolvedModel:
        """The model of the supervisor or of an agent. `override` wins over the one it names."""
        if fixed := self.fixed_models.get(role, override):
            return catalog.choose(self.models, None, "", fixed)
        named = (self.spec.supervisor if role == SUPERVISOR else self.spec.workers[role]).model
        setting = "supervisor.model" if role == SUPERVISOR else f"workers.{role}.model"
        named = named and catalog.anchored(named, self.folder)
        return catalog.choose(self.models, named, f"{setting} in {self.path.name}", default)

    def model_roles(self, planned: bool = False) -> list[str]:
        """The roles that may call a model, if the job comes with a plan or does not."""
        supervisor = self.spec.supervisor
        by_code = supervisor.merge and (planned or supervisor.plan)
        agents = [name for name, worker in self.spec.workers.items() if worker.calls_model]
        return agents if by_code else [SUPERVISOR, *agents]

    def models_used(
        self, default: str | None, planned: bool = False, override: str | None = None
    ) -> list[catalog.ResolvedModel]:
        """Every model that a job may call, in the whole tree, fallbacks included."""
        return [
            choice
            for team in self.tree().values()
            for role in team.model_roles(planned and team is self)
            for choice in team.model(role, default, override).with_fallbacks()
        ]

    def view(self, default_model: str | None) -> TeamView:
        workers = [
            WorkerView(
                name=name,
                kind=worker.kind,
                description=worker.description,
                queue=self.queue(name),
                model=self.model(name, default_model).spec.name if worker.calls_model else None,
                tools=[tool.name for tool in worker.tools],
            )
            for name, worker in self.spec.workers.items()
        ]
        return TeamView(
            description=self.spec.description,
            name=self.name,
            workers=workers,
            mcp_servers=list(self.imports.servers),
            skills=list(self.skills.skills),
            warnings=self.warnings(),
            notes=self.notes(),
        )
