"""Makes the job that `chordal map` runs: one group, over a file or a folder of this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from chordal.service.new_jobs import uploads
from chordal.service.new_jobs.new_job import JobRequest, Workspace
from chordal_cluster.extraction import data_files
from chordal_cluster.tables import rows
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import snapshot
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import listed
from chordal_supervisor.items import mapping


def request(
    team: Team,
    given: JobRequest,
    source: Path,
    fields: Sequence[str] | Mapping[str, str | Sequence[str]],
    columns: Sequence[str],
    pack: int | None,
    has_store: bool,
) -> JobRequest:
    """The goal that is `given` is the instruction."""
    if (reader := mapping.reader_among(team.spec.workers)) is None:
        raise InputError(
            f'`map` needs an agent with no tools or `output`, and team "{team.name}" has none. '
            f"Add one under `workers` in {team.path}, as: reader: {{model: small}}"
        )
    pairs = fields.items() if isinstance(fields, Mapping) else map(mapping.field, fields)
    given, name = _with_source(given, source, has_store)
    tree = given.workspace.files.tree if given.workspace else {}
    subtask = mapping.subtask(mapping.GROUP, reader, "$goal", name, [*pairs], tree)
    subtask |= {"columns": list(columns) or None} | ({} if pack is None else {"pack": pack})
    tables = sorted(filter(rows.is_table, tree)) if subtask["each"].startswith("$files") else []
    whole = (
        f"Each of these tables is one item: {listed(tables, 5)}. To have its rows read, name it."
    )
    return replace(given, plan=[subtask], is_map=True, warnings=[whole] if tables else [])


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
