"""Reads a new job's input, context, plan and workspace from the paths that a caller gave."""

import asyncio
import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

from chordal.files import workspace
from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.new_jobs import submit as service
from chordal.service.new_jobs.new_job import JobRequest
from chordal_cluster.extraction import data_files
from chordal_cluster.extraction.data_files import DataFile
from chordal_cluster.tables import rows
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.job import Job


async def submit(
    cluster: ClusterHandle, request: JobRequest, folder: Any, start: bool, ref: str | None = None
) -> Job:
    if ref is not None and folder is None:
        raise InputError("A ref needs a workspace: the folder of its repository.")
    request, plan_file = await asyncio.to_thread(lambda: read_paths(cluster.team, request))
    if folder is not None:
        how = cluster.is_local, ref, request.check is not None, await cluster.has_store()
        taken = await asyncio.to_thread(lambda: workspace.of(cluster.team, Path(folder), *how))
        request = dataclasses.replace(request, workspace=taken)
    with plan_file.blamed() if plan_file else contextlib.nullcontext():
        return await service.submit(cluster, request, start)


def read_paths(team: Team, request: JobRequest) -> tuple[JobRequest, DataFile | None]:
    read: dict[str, Any] = {}
    if isinstance(request.input, os.PathLike):
        read["input"], read["warnings"] = _read_input(Path(request.input))
    if isinstance(request.context, os.PathLike):
        read["context"] = read_context(request.context)
    plan_file = None
    if isinstance(request.plan, str | os.PathLike):
        read["plan"] = str(request.plan)
        if read["plan"] not in team.spec.plans or os.path.isfile(request.plan):
            plan_file = data_files.read(Path(request.plan), size_limits.PLAN_BYTES)
            read["plan"] = plan_file.data if isinstance(plan_file.data, dict | list) else {}
    return dataclasses.replace(request, **read), plan_file


def _read_input(path: Path) -> tuple[Any, list[str]]:
    """With what was left out or assumed."""
    name, choice = rows.split_choice(str(path))
    if not rows.is_table(name):
        return data_files.read_any(path, size_limits.INPUT_BYTES), []
    found = rows.read(name, data_files.read_bytes(Path(name), size_limits.INPUT_BYTES), choice)
    return found.rows, found.warnings


def plan_relative_to(folder: Path, team: Team, plan: Any) -> Any:
    """In a file, text that names none of the team's plans is a path from that file's folder."""
    return folder / plan if isinstance(plan, str) and plan not in team.spec.plans else plan


def read_context(path: os.PathLike[str]) -> dict[str, Any]:
    data = data_files.read(Path(path), size_limits.CONTEXT_BYTES).data
    try:
        return arguments.context([] if data is None else data)
    except InputError as error:
        raise InputError(f"{path}:1: {error}") from None
