"""Reads a cases file, and finds every mistake in it before anything is paid for."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chordal.files import job_inputs, workspace
from chordal.service.new_jobs import submit
from chordal.service.new_jobs.new_job import JobRequest, Workspace
from chordal_cluster.extraction import data_files
from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.evals import Case, Cases
from chordal_schemas.validation import Mistake, MistakesError, validated


@dataclass(frozen=True)
class LoadedCase:
    spec: Case
    request: JobRequest
    function: Callable[..., Any] | None


def load(
    path: Path, team: Team, is_local: bool = False, has_store: bool = False
) -> list[LoadedCase]:
    document = data_files.read(path, size_limits.INPUT_BYTES)
    data = {"cases": document.data} if isinstance(document.data, list) else document.data
    loaded, mistakes, names = [], [], set()
    take = functools.cache(
        functools.partial(workspace.of, team, is_local=is_local, has_store=has_store)
    )
    with document.blamed():
        for number, case in enumerate(validated(Cases, {} if data is None else data).cases):
            found = list(_mistakes(case, team, path.parent))
            if case.name in names:
                found.append(Mistake(("name",), "another case has this name."))
            names.add(case.name)
            try:
                loaded += [] if found else [_loaded(case, team, path.parent, take)]
            except InputError as error:
                found.append(Mistake((), str(error)))
            mistakes += [
                Mistake(("cases", number, *each.place), f'case "{case.name}": {each.text}')
                for each in found
            ]
        if mistakes:
            raise MistakesError(mistakes)
    return loaded


def _mistakes(case: Case, team: Team, folder: Path) -> Iterator[Mistake]:
    for field in ("tools", "not_tools"):
        for name in getattr(case.expect, field):
            if (hint := team.unknown_tool(name)) is not None:
                yield Mistake(("expect", field), f'the team has no tool "{name}". {hint}')
    if case.expect.function and (problem := team_code.problem(folder, case.expect.function)):
        yield Mistake(("expect", "function"), problem)
    if case.ref and not case.workspace:
        yield Mistake(("ref",), "a `ref` needs a `workspace`.")
    if case.workspace and not (folder / case.workspace).is_dir():
        yield Mistake(("workspace",), f"there is no folder {folder / case.workspace}.")


def _loaded(case: Case, team: Team, folder: Path, take: Callable[..., Workspace]) -> LoadedCase:
    plan = job_inputs.plan_relative_to(folder, team, case.plan)
    request = JobRequest(case.goal, case.input, case.context, plan)
    request, _ = job_inputs.read_paths(team, request)
    if case.workspace:
        # A fixture's history may well hold the answer.
        taken = take(folder / case.workspace, ref=case.ref, with_git=case.ref is not None)
        request = replace(request, workspace=taken)
    submit.checked(team, replace(request, workspace=None))
    function = team_code.load(folder, case.expect.function) if case.expect.function else None
    return LoadedCase(case, request, function)
