"""Reads and checks a team file, and those of its sub-teams. Imports none of the team's code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chordal_cluster import documents, secrets, team_code
from chordal_cluster.models import catalog
from chordal_cluster.settings import team_file_in
from chordal_cluster.team import Team
from chordal_cluster.team_name import expanded, locate, named
from chordal_schemas import bounds
from chordal_schemas.mistakes import Mistake, MistakesError, Place, validated
from chordal_schemas.team import (
    BUILT_IN_TOOLS,
    COLLECT,
    SUPERVISOR,
    ModelSpec,
    TeamSpec,
    WorkerSpec,
)
from chordal_schemas.text import suggestion

BUILT_IN = Path(__file__).with_name("built_in_team.yaml")


def load(path: Path | None) -> Team:
    """The team at `path`, a file or its folder, or the built-in one."""
    return _load(locate(path or BUILT_IN), {}, {})


def _load(file: Path, loaded: dict[Path, Team], inherited: dict[str, ModelSpec]) -> Team:
    if file.resolve() in loaded:
        return loaded[file.resolve()]
    document = documents.read(file, bounds.TEAM_BYTES)
    with document.blamed():
        spec = validated(TeamSpec, expanded(named(document.data, file), ()))
        team = Team(spec, file.absolute(), inherited | spec.models)
        if mistakes := list(_mistakes(team, loaded)):
            raise MistakesError(mistakes)
    secrets.learn(model.api_key_env for model in spec.models.values() if model.api_key_env)
    loaded[file.resolve()] = team
    for name, worker in spec.workers.items():
        if worker.team is not None:
            team.sub_teams[name] = _load(locate(file.parent / worker.team), loaded, team.models)
    return team


def _mistakes(team: Team, loaded: dict[Path, Team]) -> Iterator[Mistake]:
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
    yield from _code(team, supervisor.plan, (SUPERVISOR, "plan"))
    if supervisor.merge != COLLECT:
        yield from _code(team, supervisor.merge, (SUPERVISOR, "merge"))

    taken = {SUPERVISOR}
    for name, worker in spec.workers.items():
        if name.casefold() in taken:
            yield Mistake(("workers", name), f'the name "{name}" is taken. Choose another.')
        taken.add(name.casefold())
        yield from _worker_mistakes(team, name, worker)


def _worker_mistakes(team: Team, name: str, worker: WorkerSpec) -> Iterator[Mistake]:
    place = ("workers", name)
    if worker.model and (problem := catalog.name_problem(worker.model, team.models)):
        yield Mistake((*place, "model"), f'worker "{name}" uses {problem}')
    yield from _code(team, worker.function, (*place, "function"))
    if isinstance(worker.output, dict):
        yield from _schema(worker.output, (*place, "output"))
    else:
        yield from _code(team, worker.output, (*place, "output"))
    if worker.team is not None:
        path = team.folder / worker.team
        if not (team_file_in(path) if path.is_dir() else path.is_file()):
            near = (str(p.relative_to(team.folder)) for p in team.folder.glob("*/team.y*ml"))
            text = f'there is no team file at "{worker.team}". {suggestion(worker.team, near)}'
            yield Mistake((*place, "team"), text)
    names = set()
    for i, tool in enumerate(worker.tools):
        if tool.use not in BUILT_IN_TOOLS:
            yield from _code(team, tool.use, (*place, "tools", i))
        if isinstance(tool.approval, str):
            yield from _code(team, tool.approval, (*place, "tools", i, "approval"))
        if tool.name in names:
            yield Mistake((*place, "tools", i), f'worker "{name}" has two tools "{tool.name}".')
        names.add(tool.name)


def _code(team: Team, reference: str | None, place: Place) -> Iterator[Mistake]:
    if reference is not None and (problem := team_code.problem(team.folder, reference)):
        yield Mistake(place, problem)


def _schema(schema: dict[str, Any], place: Place) -> Iterator[Mistake]:
    import jsonschema

    validator = jsonschema.validators.validator_for(schema)
    try:
        validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        yield Mistake((*place, *error.path), f"`output` is not a JSON Schema: {error.message}.")
    if schema and not schema.keys() & {*validator.VALIDATORS, "description", "title"}:
        yield Mistake(place, "`output` is not a JSON Schema: it has no `type` or `properties`.")
