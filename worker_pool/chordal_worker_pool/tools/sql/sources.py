"""Finds a workspace's CSV and SQLite files, and makes them tables of one connection."""

import os
import re
import shutil
import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from chordal_schemas.errors import InputError
from chordal_worker_pool.tools.sql import csv_files

CSV = (".csv", ".tsv")
SQLITE_START = b"SQLite format 3\0"


@dataclass(frozen=True)
class Source:
    file: Path
    shown: str
    """Its path in the workspace."""
    name: str
    """Of its table, or for a database, of its schema."""
    is_database: bool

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
        files += [Path(parent, name) for name in sorted(names) if name[0] != "."]
    kinds = {
        file: database
        for file in files
        if _inside(file, workspace) and file.is_file()
        if (database := _is_database(file)) or file.suffix.lower() in CSV or file == root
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


def _inside(path: Path, workspace: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(workspace)


def _is_database(file: Path) -> bool:
    try:
        with file.open("rb") as content:
            return content.read(len(SQLITE_START)) == SQLITE_START
    except OSError:
        return False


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


def load(connection: sqlite3.Connection, source: Source) -> csv_files.Table:
    table = csv_files.read(source.file, source.shown)
    columns = ", ".join(f"{quoted(name)} {each.kind}" for name, each in table.columns.items())
    connection.execute("BEGIN")
    connection.execute(f"CREATE TEMP TABLE {quoted(source.name)} ({columns})")
    connection.executemany(
        f"INSERT INTO temp.{quoted(source.name)} VALUES ({', '.join('?' * len(table.columns))})",
        zip(*(each.values for each in table.columns.values()), strict=True),
    )
    connection.execute("COMMIT")
    return table
