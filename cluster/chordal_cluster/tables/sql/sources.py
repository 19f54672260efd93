"""Makes a workspace's CSV and JSONL files, workbooks and databases the tables of one connection."""

import itertools
import os
import re
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from chordal_cluster.tables import rows, table_files
from chordal_cluster.tables.sql import json_tables
from chordal_schemas.errors import InputError
from chordal_schemas.text import listed

HIDDEN = (".", "~$")
"""Excel keeps a lock file beside a workbook that is open."""
SQLITE_START = b"SQLite format 3\0"


@dataclass(frozen=True)
class Source:
    file: Path
    shown: str
    """Its path in the workspace."""
    name: str
    """Of its table, or for a database, of its schema."""
    is_database: bool
    read: table_files.Table | None = None
    fault: str = ""
    """Why it cannot be read, if that is known already."""

    def table(self) -> table_files.Table:
        if self.read is None:
            raise InputError(self.fault)
        return self.read

    def named_in(self, query: str) -> bool:
        ending = r"""["'`\]]?\s*\.""" if self.is_database else r"(?!\w)"
        return bool(re.search(rf"(?i)(?<!\w){re.escape(self.name)}{ending}", query))


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def find(workspace: Path, path: str) -> list[Source]:
    workspace = workspace.resolve()
    root = Path(os.path.normpath(workspace / path))
    if not _inside(root, workspace):
        raise InputError(f"{path} is outside the workspace.")
    if not root.exists():
        raise InputError(f"There is no {path} in the workspace.")
    files = [] if root.is_dir() else [root]
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(HIDDEN)]
    kinds = {
        file: database
        for file in files
        if _inside(file, workspace) and file.is_file()
        if (database := _start(file) == SQLITE_START) or rows.is_table(file.name) or file == root
    }
    stems = Counter(_name(file.stem).lower() for file in kinds)
    found: list[Source] = []
    for file, database in kinds.items():
        shown = os.path.relpath(file, workspace)
        name = _name(file.stem if stems[_name(file.stem).lower()] == 1 else shown)
        if name.lower() in ("main", "temp") or name.lower().startswith("sqlite_"):
            name = f"_{name}"
        found.append(Source(file, shown, name, database))
    return found


def with_results(files: list[Source], results: Mapping[str, Path] | None) -> list[Source]:
    """A file that has a group's name gets another."""
    found = [
        Source(file, "results", name, False, json_tables.of_results(file))
        for name, file in (results or {}).items()
    ]
    taken = [each.name for each in found]
    return found + [replace(each, name=table_files.unique(each.name, taken)) for each in files]


def with_tables(
    found: list[Source], query: str, every: list[Source], cache: Path
) -> Iterator[Source]:
    """Each file gives way to its tables. It is opened only if the query may be about it."""
    taken = [each.name for each in every]
    for source in found:
        is_unnamed = query.strip() and source.name.lower() not in query.lower()
        if source.is_database or source.read or is_unnamed:
            yield source
            continue
        try:
            if source.shown.lower().endswith(rows.JSON_LINES):
                tables = [json_tables.of_json_lines(source.file, source.shown)]
            else:
                tables = table_files.of(source.file, source.shown, cache)
        except InputError as error:
            yield replace(source, fault=str(error))
            continue
        taken = [name for name in taken if name != source.name]
        sheets = [[*each] for _, each in itertools.groupby(tables, lambda table: table.sheet)]
        for own in sheets:
            sheet, names = own[0].sheet, []
            name = f"{source.name}_{_name(sheet).lstrip('_')}" if sheets[1:] else source.name
            for _ in own:
                names.append(table_files.unique(name, taken))
                taken.append(names[-1])
            shown = f'{source.shown}, sheet "{sheet}"' if sheet else source.shown
            places = listed(f"{n} from line {e.line}" for n, e in zip(names, own, strict=True))
            note = [f"It holds {len(own)} tables: {places}."] if own[1:] else []
            for name, table in zip(names, own, strict=True):
                read = replace(table, notes=[*note, *table.notes])
                yield replace(source, name=name, shown=shown, read=read)


def _inside(path: Path, workspace: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(workspace)


def _start(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(len(SQLITE_START))
    except OSError:
        return b""


def _name(text: str) -> str:
    return re.sub(r"^(?=\d|$)", "_", re.sub(r"\W+", "_", text).strip("_"))


def address(database: Source, scratch: Path) -> str:
    """A URI under which SQLite writes nothing beside the file, as it does even to read a log."""
    file = database.file.resolve()
    logs = [Path(f"{file}{ending}") for ending in ("-wal", "-journal")]
    logs = [log for log in logs if log.is_file() and not log.is_symlink() and log.stat().st_size]
    if not logs:
        return f"{file.as_uri()}?mode=ro&immutable=1"
    folder = scratch / database.name
    if not folder.exists():
        folder.mkdir()
        for each in (file, *logs):
            shutil.copyfile(each, folder / each.name)
    return (folder / file.name).as_uri()


def load(connection: sqlite3.Connection, source: Source) -> table_files.Table:
    table = source.table()
    columns = ", ".join(f"{quoted(name)} {each.kind}" for name, each in table.columns.items())
    connection.execute("BEGIN")
    connection.execute(f"CREATE TEMP TABLE {quoted(source.name)} ({columns})")
    connection.executemany(
        f"INSERT INTO temp.{quoted(source.name)} VALUES ({', '.join('?' * len(table.columns))})",
        zip(*(each.values for each in table.columns.values()), strict=True),
    )
    connection.execute("COMMIT")
    return table
