"""Reads and checks a team file, and those of its sub-teams. Only a team.py runs any code."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from chordal_cluster.extraction import data_files
from chordal_cluster.models import catalog
from chordal_cluster.secrets import known_secrets
from chordal_cluster.team import code_version, team_code, team_module, team_path
from chordal_cluster.team.imports.agents import PLACEHOLDER
from chordal_cluster.team.imports.collection import Imports
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.team.team_path import Naming, as_written
from chordal_schemas import json_schemas, plan, size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.records import Record
from chordal_schemas.team import mcp
from chordal_schemas.team.spec import (
    BUILT_IN_TOOLS,
    SKILL_TOOL,
    SUPERVISOR,
    Limits,
    ModelSpec,
    TeamSpec,
)
from chordal_schemas.text import suggestion
from chordal_schemas.validation import Mistake, MistakesError, Place, refuse, validated

BUILT_IN = Path(__file__).with_name("built_in_team.yaml")


class _Outline(Record):
    """The parts of a team file that it takes to bring in its imports."""

    imports: list[str] = Field(default_factory=list, alias="import")
    models: dict[str, ModelSpec] = Field(default_factory=dict)
    workers: dict[str, Any] = Field(default_factory=dict)


def load(path: Path | None, naming: Naming = as_written) -> Team:
    """The team at `path`, a file, its folder or agents to import; or the built-in one."""
    return _load(team_path.locate(path or BUILT_IN), {}, {}, naming)


def _load(
    file: Path,
    loaded: dict[object, Team],
    inherited: dict[str, ModelSpec],
    naming: Naming,
    inner: str | None = None,
) -> Team:
    """`inner` refers to a sub-team that is an object in that file."""
    if (key := (file.resolve(), inner)) in loaded:
        return loaded[key]
    document = team_module.read(file, inner) if inner else team_path.document_of(file)
    with document.blamed():
        data = team_path.expanded(team_path.named(document.data, file), ())
        # Imported prompts are joined afterwards: a ${NAME} in one is text, not a setting.
        data, imports = _with_imports(data, file, inherited)
        spec = validated(TeamSpec, _with_plans(data, file))
        name = team_path.name_in(document, file, as_written if inner else naming)
        spec = spec.model_copy(update={"name": name})
        models = {
            alias: each.model_copy(update={"name": catalog.anchored(each.name, file.parent)})
            for alias, each in spec.models.items()
        }
        home = next((each.home for each in loaded.values()), spec.name)
        team = Team(spec, file.absolute(), inherited | models, home, imports, naming)
        refuse(_mistakes(team, loaded))
    if problems := [p for name in team.servers_used() for p in imports.servers[name].problems]:
        raise InputError("\n".join(problems))
    for server in imports.servers.values():
        imports.warnings += [f"{problem} No worker uses it." for problem in server.problems]
    known_secrets.learn(model.api_key_env for model in spec.models.values() if model.api_key_env)
    if spec.notify:
        known_secrets.learn(filter(None, [spec.notify.secret_env]))
        known_secrets.learn_settings(("secret", each.url) for each in spec.notify.to)
    loaded[key] = team
    for name, worker in spec.workers.items():
        if worker.team and team_code.is_object(worker.team):
            team.sub_teams[name] = _load(file, loaded, team.models, naming, worker.team)
        elif worker.team is not None:
            below = team_path.locate(file.parent / worker.team)
            team.sub_teams[name] = _load(below, loaded, team.models, naming)
    return team


def _with_imports(
    data: dict[str, Any], file: Path, inherited: dict[str, ModelSpec]
) -> tuple[dict[str, Any], Imports]:
    imports = Imports()
    if not data.get("import"):
        return data, imports
    if isinstance(data["import"], str):
        data = data | {"import": [data["import"]]}
    outline = validated(_Outline, {key: value for key, value in data.items() if value is not None})
    folder = file if file.is_dir() else file.parent
    for i, written in enumerate(outline.imports):
        path = folder / os.path.expanduser(written)
        if not path.exists():
            near = (os.path.relpath(each, folder) for each in sorted(path.parent.glob("*")))
            text = f'there is nothing to import at "{written}". {suggestion(written, near)}'
            raise MistakesError([Mistake(("import", i), text)])
        imports.add(path)
    workers = imports.joined(outline.workers, inherited | outline.models)
    if not workers:
        text = f"{file}: the team has no workers, and its imports hold no agent."
        raise InputError("\n".join([text, *imports.warnings[:10]]))
    return data | {"workers": workers}, imports


def _with_plans(data: dict[str, Any], file: Path) -> dict[str, Any]:
    """A plan template may be the path of a file that holds it."""
    if not isinstance(plans := data.get("plans"), dict):
        return data
    read, room = dict(plans), size_limits.TEAM_BYTES
    for name, each in plans.items():
        if isinstance(each, str):
            read[name] = data_files.read(file.parent / each, size_limits.TEAM_BYTES).data
            if (room := room - len(json.dumps(read[name], default=str))) < 0:
                error = size_limits.too_large("With its plans' files, it", size_limits.TEAM_BYTES)
                raise MistakesError([Mistake(("plans", name), str(error))])
    plans = {name: {"subtasks": p} if isinstance(p, list) else p for name, p in read.items()}
    return data | {"plans": plans}


def _mistakes(team: Team, loaded: dict[object, Team]) -> Iterator[Mistake]:
    spec = team.spec
    for other in loaded.values():
        if other.name == team.name:
            yield Mistake(("name",), f'{other.path} is also named "{team.name}". Rename one.')
    for alias, model in spec.models.items():
        if problem := catalog.name_problem(model.name, {}, bool(model.base_url)):
            yield Mistake(("models", alias, "name"), f'model "{alias}" names {problem}')
        if model.fallback and (problem := catalog.name_problem(model.fallback, team.models)):
            yield Mistake(("models", alias, "fallback"), f'"{alias}" falls back to {problem}')

    supervisor = spec.supervisor
    if supervisor.model and (problem := catalog.name_problem(supervisor.model, team.models)):
        yield Mistake((SUPERVISOR, "model"), f"the supervisor uses {problem}")
    yield from _schema(supervisor.output, (SUPERVISOR, "output"))
    for place, reference in code_version.references(spec):
        if problem := team_code.problem(team.folder, reference):
            yield Mistake(place, problem)

    for i, written in enumerate(spec.skills):
        if not (team.folder / os.path.expanduser(written)).is_dir():
            yield Mistake(("skills", i), f'there is no folder of skills at "{written}".')

    workers, most = list(spec.workers), spec.limits.subtasks
    for name, template in spec.plans.items():
        try:
            planned = plan.check(template.subtasks, workers, plan.EarlierRounds(), most)
            plan.check_workers(planned, spec.workers)
        except MistakesError as error:
            yield from (Mistake(("plans", name, *m.place), m.text) for m in error.mistakes)

    for name, schedule in spec.schedules.items():
        has_plan = schedule.plan or supervisor.plan
        if not (schedule.goal.strip() or has_plan or schedule.input is not None):
            yield Mistake(("schedules", name), f'the schedule "{name}" needs a `goal`.')
        try:
            validated(Limits, schedule.limits)
        except MistakesError as error:
            yield from (Mistake(("schedules", name, "limits"), m.text) for m in error.mistakes)

    taken = {SUPERVISOR}
    for name in spec.workers:
        if name.casefold() in taken:
            yield Mistake(("workers", name), f'the name "{name}" is taken. Choose another.')
        taken.add(name.casefold())
        yield from _worker_mistakes(team, name)


def _worker_mistakes(team: Team, name: str) -> Iterator[Mistake]:
    place, worker = ("workers", name), team.spec.workers[name]
    is_named = worker.model and worker.model != catalog.SMALL
    if is_named and (problem := catalog.name_problem(str(worker.model), team.models)):
        yield Mistake((*place, "model"), f'worker "{name}" uses {problem}')
    yield from _schema(worker.output, (*place, "output"))
    if (
        worker.team is not None
        and not team_code.is_object(worker.team)
        and team_path.find(team.folder / worker.team) is None
    ):
        near = (str(p.relative_to(team.folder)) for p in team.folder.glob("*/team.y*ml"))
        text = f'there is no team file at "{worker.team}". {suggestion(worker.team, near)}'
        yield Mistake((*place, "team"), text)
    agent = team.imports.agents.get(name)
    if worker.cache and agent and agent.templated and PLACEHOLDER.search(worker.instructions):
        text = f'"{name}" cannot be cached: its {{placeholders}} change with each job\'s input.'
        yield Mistake((*place, "cache"), text)
    names = set()
    for i, tool in enumerate(worker.tools):
        yield from _tool(team, tool.use, (*place, "tools", i))
        if tool.name in names:
            yield Mistake((*place, "tools", i), f'worker "{name}" has two tools "{tool.name}".')
        names.add(tool.name)


def _tool(team: Team, use: str, place: Place) -> Iterator[Mistake]:
    if mcp.is_mcp(use):
        if mcp.server_of(use, team.imports.servers) is None:
            known = list(map(mcp.full_name, team.imports.servers))
            hint = suggestion(use, known) if known else "Add its config to `import`."
            yield Mistake(place, f'"{use}" names no imported MCP server. {hint}')
    elif use == SKILL_TOOL:
        yield Mistake(place, f'an agent that has `skills` gets "{use}" by itself. Leave it out.')
    elif use not in BUILT_IN_TOOLS and not code_version.names_code(use):
        text = f'"{use}" is neither a built-in tool nor a function, such as tools.py:find.'
        yield Mistake(place, f"{text} {suggestion(use, BUILT_IN_TOOLS)}")


def _schema(output: object, place: Place) -> Iterator[Mistake]:
    for inner, text in json_schemas.mistakes(output) if isinstance(output, dict) else ():
        yield Mistake((*place, *inner), f"`output` is not a JSON Schema: {text}")
