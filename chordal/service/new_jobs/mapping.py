"""Makes the job of a `map`: one group, whose table is the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from chordal.service.new_jobs.new_job import JobRequest
from chordal_cluster.extraction import data_files
from chordal_cluster.tables import rows
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import listed
from chordal_supervisor.items import mapping

Fields = Sequence[str] | Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Upload:
    """How to read the files that came with a request."""

    fields: Fields
    by: Literal["row", "file"] | None = None
    sheet: str = ""


def reader(team: Team) -> str | None:
    return mapping.reader_among(team.spec.workers)


def require_reader(team: Team) -> str:
    if (found := reader(team)) is None:
        raise InputError(
            f'`map` needs an agent with no tools or `output`, and team "{team.name}" has none. '
            f"Add one under `workers` in {team.path}, as: reader: {{model: small}}"
        )
    return found


def is_hidden(path: str) -> bool:
    """From a person who looks at its folder. Office keeps a lock file beside an open document."""
    return any(each.startswith((".", "~$")) for each in path.removeprefix("./").split("/"))


def request(
    team: Team,
    given: JobRequest,
    source: str,
    fields: Fields,
    columns: Sequence[str] = (),
    pack: int | None = None,
) -> JobRequest:
    """The goal that is `given` is the instruction. `source` is its input, or among its files."""
    pairs = fields.items() if isinstance(fields, Mapping) else map(mapping.field, fields)
    tree = given.workspace.files.tree if given.workspace else {}
    subtask = mapping.subtask(mapping.GROUP, require_reader(team), "$goal", source, [*pairs], tree)
    subtask |= {"columns": list(columns) or None} | ({} if pack is None else {"pack": pack})
    tables = sorted(filter(rows.is_table, tree)) if subtask["each"].startswith("$files") else []
    whole = f"Each of these tables is one item: {listed(tables, 5)}."
    warnings = [f"{whole} To have its rows read, give it by itself."] if tables else []
    return replace(given, plan=[subtask], is_map=True, warnings=warnings)


def of_upload(team: Team, given: JobRequest, asked: Upload) -> JobRequest:
    """Over the job's files or, if it has none, over its input."""
    fields = asked.fields
    if given.plan is not None:
        raise InputError("Give `fields` or a `plan`, and not both.")
    if not given.goal.strip():
        raise InputError("Say what to find out from each item.")
    if not (given.workspace and (tree := given.workspace.files.tree)):
        if given.input is None:
            raise InputError("There is nothing to read. Add a table or some documents.")
        return request(team, given, "$input", fields)
    (name, file), *others = tree.items()
    if asked.by == "file":
        return replace(request(team, given, "$files/.", fields), warnings=[])
    if not others and PurePosixPath(name).suffix.lower() == ".json":
        content = given.workspace.files.contents[file.blob]()
        data = data_files.parse(name, data_files.as_text(name, content, size_limits.INPUT_BYTES))
        if isinstance(data, list) and data:
            return request(team, replace(given, input=data, workspace=None), "$input", fields)
    source = "." if others else f"./{name}"
    if sheet := asked.sheet.rpartition("#")[2].strip():
        ending, *more = {PurePosixPath(each).suffix for each in tree}
        if more or not rows.is_table(name):
            raise InputError("A sheet can be named only if all the files are tables of one kind.")
        source = f"**/*{ending}#{sheet}"
    elif rows.may_be_forms(tree) and all(map(rows.is_table, tree)) and not asked.by:
        raise InputError(
            "These workbooks could be lists or forms. Say whether to read them by row or by file."
        )
    return request(team, given, f"$rows/{source}" if sheet or asked.by else source, fields)
