"""Makes the job that `chordal map` runs: one group, over a file or a folder of this machine."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from chordal.files import job_inputs
from chordal.service.new_jobs import uploads
from chordal.service.new_jobs.new_job import JobRequest, Workspace
from chordal_cluster.extraction import data_files
from chordal_cluster.tables import rows
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_supervisor.items import mapping


def request(
    team: Team,
    given: JobRequest,
    source: Path,
    fields: Sequence[str],
    columns: Sequence[str],
    pack: int | None,
) -> JobRequest:
    """The goal that is `given` is the instruction."""
    if (reader := mapping.reader_among(team.spec.workers)) is None:
        raise InputError(
            f'`map` needs an agent with no tools or `output`, and team "{team.name}" has none. '
            f"Add one under `workers` in {team.path}, as: reader: {{model: small}}"
        )
    workspace, name = _workspace(source)
    if not workspace.files.tree:
        why = "has no files" if source.is_dir() else "is left out, since it may hold credentials"
        raise InputError(f"{source} {why}.")
    wanted, tree = [*map(mapping.field, fields)], workspace.files.tree
    subtask = mapping.subtask(mapping.GROUP, reader, "$goal", f"./{name}", wanted, tree)
    subtask |= {"columns": list(columns) or None} | ({} if pack is None else {"pack": pack})
    return dataclasses.replace(given, plan=[subtask], workspace=workspace, is_map=True)


def _workspace(source: Path) -> tuple[Workspace, str]:
    """With the source's name in it."""
    if source.is_dir():
        return job_inputs.workspace_of(source), mapping.VISIBLE
    file = Path(rows.split_choice(str(source))[0])
    content = data_files.read_bytes(file, size_limits.WORKSPACE_FILE_BYTES)
    return Workspace(uploads.snapshot([(file.name, content)])), source.name
