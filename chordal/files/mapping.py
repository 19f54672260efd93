"""Takes a file or a folder of this machine into the job that `chordal map` runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from chordal.service.new_jobs import mapping, uploads
from chordal.service.new_jobs.new_job import JobRequest, Workspace
from chordal_cluster.extraction import data_files
from chordal_cluster.tables import rows
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import snapshot
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError


def request(
    team: Team,
    given: JobRequest,
    source: Path,
    fields: mapping.Fields,
    columns: Sequence[str],
    pack: int | None,
    has_store: bool,
) -> JobRequest:
    """The goal that is `given` is the instruction."""
    mapping.require_reader(team)
    return mapping.request(team, *_with_source(given, source, has_store), fields, columns, pack)


def _with_source(given: JobRequest, source: Path, has_store: bool) -> tuple[JobRequest, str]:
    """And the name that the source has in the job."""
    if source.is_dir():
        files, name = snapshot.of_documents(source, has_store), "."
    else:
        file = Path(rows.split_choice(str(source))[0])
        if file.suffix.lower() == ".json":
            data = data_files.read(file, size_limits.INPUT_BYTES).data
            if isinstance(data, list) and data:
                return replace(given, input=data), "$input"
        content = data_files.read_bytes(file, size_limits.WORKSPACE_FILE_BYTES)
        files, name = uploads.snapshot([(file.name, content)]), f"./{source.name}"
    if not files.tree:
        why = "is left out, since it may hold credentials" if files.left_out else "has no files"
        raise InputError(f"{source} {why}.")
    return replace(given, workspace=Workspace(files)), name
