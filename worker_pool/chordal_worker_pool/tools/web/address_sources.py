"""The addresses in a file, a journal or a function's result, less those that a model wrote."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from chordal_cluster.extraction import reader
from chordal_cluster.models.context.trimmed_journal import RESULT_TOOL
from chordal_cluster.search import retrieval
from chordal_cluster.store.rows import StoredSubtask
from chordal_cluster.store.tool_history import ToolHistory
from chordal_cluster.tables.sql.sources import SQLITE_START, quoted
from chordal_schemas.errors import Unreadable
from chordal_schemas.journal import Entry, Step
from chordal_schemas.team.spec import WORKSPACE_TOOLS
from chordal_worker_pool.tools.web import addresses

NOT_FROM_INDEX = ("workspace file ", "result of subtask ")


def in_file(name: str, path: Path) -> set[str]:
    """A table is read by its cells, so that the next cell is no part of an address."""
    content = path.read_bytes()
    with contextlib.suppress(Unreadable, sqlite3.Error):
        if content.startswith(SQLITE_START):
            return addresses.in_data(list(_rows_of_database(path)), bare=True)
        reading = reader.read(name, content, html_as_source=True)
        cells = addresses.in_data([each.rows for each in reading.grids()], bare=True)
        texts = [part.body for part in reading.parts if reading.kind != "csv"]
        return cells | addresses.in_text("\n".join(texts), bare=name.lower().endswith(".txt"))
    return set()


def _rows_of_database(path: Path) -> Iterator[tuple[Any, ...]]:
    """Stored columns only: a view or a generated column could compute for ever."""
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = lambda content: content.decode(errors="replace")
        stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        for (table,) in database.execute(stored).fetchall():
            columns = database.execute("SELECT name FROM pragma_table_info(?)", [table])
            names = ", ".join(quoted(name) for (name,) in columns)
            for row in database.execute(f"SELECT {names} FROM {quoted(table)}"):
                yield tuple(cell for cell in row if isinstance(cell, str) and "." in cell)


def in_journal(journal: Sequence[Entry]) -> set[str]:
    """What the tools of files show does not count, since a model can write a file."""
    found: set[str] = set()
    if any(isinstance(each, Step) and each.does == "model" for each in journal):
        return found  # Its code can hand a step anything that the model wrote.
    written = ""  # A tool may keep what it is given, and another may hand it back.
    for each in ToolHistory(journal).update().calls:
        tool, arguments = each.call.tool, (each.call.arguments or {}) | (each.corrected or {})
        asked = addresses.squeezed("".join(addresses.texts_of(arguments)))
        written += "" if tool == "WebFetch" else asked
        if not each.result or not each.result.succeeded:
            continue
        if tool == "WebFetch":
            found |= _in_page(str(arguments.get("url")), each.result.text)
        elif tool == "WebSearch":
            found |= addresses.not_among(addresses.in_text(each.result.text), asked)
        elif tool == "Search":
            found |= addresses.in_data(list(_indexed_passages(each.result.text)))
        elif tool not in (*WORKSPACE_TOOLS, RESULT_TOOL.name):
            shown = addresses.not_among(addresses.in_text(each.result.text), written)
            found |= addresses.not_built_from(shown, arguments)
    return found


def _in_page(url: str, text: str) -> set[str]:
    """A page may show what its own address asks of it, as a search page does."""
    fetched = addresses.canonical(url) or ""
    asked = addresses.squeezed(fetched.partition("://")[2].partition("/")[2])
    links, parts = addresses.not_among(addresses.in_text(text), asked), urlsplit(fetched)
    own = {each for each in links if addresses.is_at(each, [parts.hostname or ""])}
    values = [value for _, value in parse_qsl(parts.query)]
    return {fetched, *own, *addresses.without_parts_of(links - own, values)}


def _indexed_passages(text: str) -> Iterator[str]:
    passages = retrieval.unquoted(text)
    return (passage for source, passage in passages if not source.startswith(NOT_FROM_INDEX))


def in_results_of_code(
    subtasks: Sequence[StoredSubtask], code_workers: set[str], rounds_planned_by_code: int
) -> set[str]:
    """A function or a command is like a tool, whose arguments are its assignment and its files."""
    by_code = {
        e.number for e in subtasks if e.shown.worker in code_workers and not e.shown.usage.requests
    }
    if any(each.changes and each.number not in by_code for each in subtasks):
        return set()
    found: set[str] = set()
    without_model: set[int] = set()
    for each in subtasks:
        if each.number in by_code:
            written = [subtasks[n - 1].shown.output for n in each.needs if n not in without_model]
            if each.shown.round > rounds_planned_by_code:
                written += [each.shown.instruction, each.shown.criteria, each.planned.get("input")]
            without_model.update([] if written else [each.number])
            found |= addresses.not_built_from(addresses.in_data(each.shown.output), written)
    return found
