"""Answers one query, read-only and within bounds, or lists what there is to query."""

import csv
import functools
import io
import itertools
import json
import math
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from chordal_cluster.tables import table_files
from chordal_cluster.tables.sql import sources
from chordal_cluster.tables.sql.sources import Source, quoted
from chordal_cluster.tables.table_files import Table
from chordal_schemas.errors import InputError
from chordal_schemas.text import counted, listed

SECONDS = 30
MOST_ROWS = 200
MOST_CHARACTERS = 30_000
CELL_CHARACTERS = 2000
MEMORY_BYTES = 2**30
VALUE_BYTES = 2**26
PRAGMAS = re.compile(r"(?i)(table|index)_(x?info|list)|foreign_key_list|data_version")
QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--.*|/\*[\s\S]*?\*/|"((?:[^"]|"")*)\"""")


def answer(
    workspace: Path | None,
    path: str,
    query: str,
    scratch: Path,
    cache: Path,
    seconds: float = SECONDS,
    results: Mapping[str, Path] | None = None,
    rows_file: Path | None = None,
) -> str:
    """`results` are groups' tables. With `rows_file`, every row goes there, as a line of JSON."""
    try:
        found = sources.with_results(sources.find(workspace, path) if workspace else [], results)
        if not found:
            where = path or "the workspace"
            raise InputError(f"There is no CSV or SQLite file in {where}, and no workbook.")
        if not query.strip():
            return _overview(found, scratch, cache)
        write = functools.partial(_all_rows, rows_file) if rows_file else _rows
        return _run(
            [*sources.with_tables(found, query, found, cache)], query, scratch, seconds, write
        )
    except MemoryError:
        raise InputError(f"The query needs more than {MEMORY_BYTES // 2**20} MB.") from None
    except (sqlite3.Error, OSError, ValueError) as error:
        raise InputError(str(getattr(error, "strerror", error))) from None


def _connect(database: Source | None, scratch: Path) -> sqlite3.Connection:
    address = sources.address(database, scratch) if database else ":memory:"
    connection = sqlite3.connect(address, uri=True, isolation_level=None)
    connection.text_factory = lambda content: content.decode(errors="replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
    for setting in (f"hard_heap_limit={MEMORY_BYTES}", "temp_store=MEMORY", "trusted_schema=OFF"):
        connection.execute(f"PRAGMA {setting}")
    return connection


def _run(
    found: list[Source],
    query: str,
    scratch: Path,
    seconds: float,
    write: Callable[[sqlite3.Cursor], str],
) -> str:
    databases = [each for each in found if each.is_database]
    with closing(_connect(databases[0] if len(databases) == 1 else None, scratch)) as connection:
        own = {name.lower() for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        loaded: list[tuple[Source, Table]] = []
        # A file's name may be in the query by chance, so its fault counts only if it is missed.
        faults: dict[str, str] = {}
        for source in (each for each in found if each.named_in(query)):
            if source.is_database:
                address = sources.address(source, scratch)
                connection.execute(f"ATTACH ? AS {quoted(source.name)}", [address])
            elif source.name.lower() in own:
                raise InputError(
                    f'"{source.name}" is both {source.shown} and a table of {databases[0].shown}. '
                    "Choose one with `path`."
                )
            else:
                try:
                    loaded.append((source, sources.load(connection, source)))
                except InputError as error:
                    faults[f"no such table: {source.name.lower()}"] = str(error)
        connection.execute("PRAGMA query_only=ON")
        guard = _Guard(connection, seconds)
        try:
            _check_quoted_names(connection, query)
            result = write(connection.execute(query))
        except sqlite3.Error as error:
            columns = [] if databases else [n for _, table in loaded for n in table.columns]
            why = faults.get(str(error).lower()) or guard.explain(error, found, columns)
            raise InputError(why) from None
        notes = [note for each in loaded for note in _notes(*each, guard.columns)]
        notes += [note for _, table in loaded for note in _text_in_sums(table, query)]
        return "\n".join([result, *dict.fromkeys(notes)])


class _Guard:
    """Keeps a query to the open files and to its time, and sees which columns it reads."""

    def __init__(self, connection: sqlite3.Connection, seconds: float) -> None:
        self.columns: set[tuple[str, str]] = set()
        self._seconds = seconds
        deadline = time.monotonic() + seconds
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        connection.set_authorizer(self._authorize)

    def _authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            self.columns.add((first or "", second or ""))
        # Writes are stopped by query_only. VACUUM INTO attaches its target, so it stops here.
        if action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH):
            return sqlite3.SQLITE_DENY
        if action == sqlite3.SQLITE_PRAGMA and not PRAGMAS.fullmatch(first or ""):
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    def explain(self, error: sqlite3.Error, found: list[Source], columns: list[str]) -> str:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            return f"The query was stopped after {self._seconds:g} s. Make it do less."
        if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
            return "A query only reads, and only the job's own tables. Use SELECT."
        if str(error).startswith("no such table"):
            names = (f"{s.name}.<table>" if s.is_database else s.name for s in found)
            return f"{error}. There are: {listed(names)}."
        if str(error).startswith("no such column"):
            has = f" The columns are: {listed(columns, 50)}." if columns else ""
            return f"{error}. Text goes in single quotes.{has}"
        return str(error)


def _check_quoted_names(connection: sqlite3.Connection, query: str) -> None:
    """SQLite takes a misspelt "column" for text, whose sum is 0. It never does so in backticks."""

    def in_backticks(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return "`{}`".format(found[1].replace('""', '"').replace("`", "``"))

    try:
        connection.execute(f"EXPLAIN {QUOTED.sub(in_backticks, query)}").close()
    except sqlite3.Error as error:
        if str(error).startswith("no such column"):
            raise


def _rows(cursor: sqlite3.Cursor) -> str:
    if cursor.description is None:
        return "The statement gave no result."
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_cell(column[0]) for column in cursor.description)
    count = 0
    for row in cursor:
        before = text.tell()
        writer.writerow(map(_cell, row))
        if count == MOST_ROWS or text.tell() > MOST_CHARACTERS:
            shown = text.getvalue()[: min(before, MOST_CHARACTERS)]
            advice = "Aggregate, select fewer columns, or go on with LIMIT and OFFSET."
            return f"{shown}[Cut after {counted(count, 'row')}. {advice}]"
        count += 1
    return f"{text.getvalue()}[{counted(count, 'row')}]"


def _all_rows(file: Path, cursor: sqlite3.Cursor) -> str:
    if cursor.description is None:
        raise InputError("The statement gave no result. Use SELECT.")
    names: list[str] = []
    for column in cursor.description:
        names.append(table_files.unique(column[0], names))
    with file.open("w") as lines:
        for row in itertools.chain([names], cursor):
            values = [None if each in (math.inf, -math.inf) else each for each in row]
            print(json.dumps(values, default=bytes.hex), file=lines)
            if lines.tell() > MEMORY_BYTES:
                raise InputError(f"The result is larger than {MEMORY_BYTES // 2**20} MB.")
    return ""


def _cell(value: object) -> str:
    if isinstance(value, bytes):
        return f"[{counted(len(value), 'byte')}]"
    text = "NULL" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
    if len(text) > CELL_CHARACTERS:
        return f"{text[:CELL_CHARACTERS]}[Cut from {len(text):,} characters.]"
    return text


def _notes(source: Source, table: Table, read: set[tuple[str, str]] | None) -> Iterator[str]:
    """On the file, and on those of its columns that were `read`, or on all."""
    yield from (f"[Note on {source.shown}: {note}]" for note in table.notes)
    for name, column in table.columns.items():
        if read is None or (source.name, name) in read:
            yield from (f"[Note: {quoted(name)} {note}]" for note in column.notes)


def _text_in_sums(table: Table, query: str) -> Iterator[str]:
    """SQLite adds up whatever digits a text starts with, and says nothing."""
    for name, column in table.columns.items():
        summed = (
            rf"""(?i)\b(sum|avg|total)\s*\(\s*(\w+\.)?["`\[]?{re.escape(name)}["`\]]?\s*[-+*/)]"""
        )
        if column.kind == "TEXT" and re.search(summed, query):
            example = str(next(filter(None, column.values), ""))[:40]
            yield (
                f'[Note: {quoted(name)} is text, such as "{example}", so that result is wrong. '
                "Make numbers of it first, with replace() and CAST.]"
            )


def _overview(found: list[Source], scratch: Path, cache: Path) -> str:
    parts: list[str] = []
    for number, source in enumerate(found):
        try:
            for each in sources.with_tables([source], "", found, cache):
                parts += _describe(each, scratch)
        except (InputError, sqlite3.Error) as error:
            parts.append(f"{source.shown} cannot be read: {error}")
        if len(text := "\n".join(parts)) > MOST_CHARACTERS:
            left = counted(len(found) - number - 1, "more file")
            return f"{text[:MOST_CHARACTERS]}\n[Cut, with {left} to come. Narrow it with `path`.]"
    return "\n".join(parts)


def _describe(source: Source, scratch: Path) -> Iterator[str]:
    if not source.is_database:
        table = source.table()
        rows = counted(len(next(iter(table.columns.values())).values), "row")
        columns = ", ".join(f"{quoted(name)} {each.kind}" for name, each in table.columns.items())
        yield f"{source.name} ({source.shown}, {rows}): {columns}"
        yield from _notes(source, table, None)
        return
    with closing(_connect(source, scratch)) as connection:
        tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
        for (name,) in connection.execute(tables).fetchall():
            listing = connection.execute("SELECT name, type FROM pragma_table_info(?)", [name])
            columns = ", ".join(f"{quoted(column)} {kind}".strip() for column, kind in listing)
            yield f"{source.name}.{quoted(name)} ({source.shown}): {columns}"
