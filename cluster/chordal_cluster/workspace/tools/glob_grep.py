"""Glob and Grep. Both see the files that the job would keep, so not those that git ignores."""

import time
from collections.abc import Iterator
from typing import Annotated, Literal

import regex
from pydantic import Field
from wcmatch import glob as patterns

from chordal_cluster import event_loops, secrets
from chordal_cluster.extraction import formats, reader
from chordal_cluster.extraction.reading import Reading
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.file_selection import GLOB
from chordal_cluster.workspace.tools import file_types, paths
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.text import counted, listed

MOST_LINES = 250
MOST_CHARACTERS = 30_000
LONGEST_LINE = 500
SECONDS = 20
"""For matching. Reading the files has its own limits."""
MOST_UNSEARCHED = 10
Lines = Annotated[int, Field(ge=0, le=1000)]


async def glob(copy: WorkingCopy, pattern: str, path: str = ".") -> str:
    """List the workspace's files whose paths match a pattern.

    Args:
        pattern: Such as **/*.py or src/*.{js,ts}.
        path: The folder that the pattern starts from.
    """
    below = _below(copy, path)
    found = [below[name] for name in _matching(list(below), paths.spelled(pattern))]
    return _bounded(iter(found), 0, MOST_LINES, "Narrow the pattern.") or "No file matches."


async def grep(
    copy: WorkingCopy,
    pattern: str,
    path: str = ".",
    glob: str | None = None,
    type: str | None = None,
    output_mode: Literal["files_with_matches", "content", "count"] = "files_with_matches",
    ignore_case: bool = False,
    numbered: bool = True,
    after: Lines = 0,
    before: Lines = 0,
    around: Lines = 0,
    context: Lines = 0,
    multiline: bool = False,
    head_limit: Annotated[int, Field(ge=0)] = MOST_LINES,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> str:
    """Search the workspace's files for a regular expression, in the text that Read gives.

    Args:
        pattern: The regular expression.
        path: A file or folder to search.
        glob: Only files that match this, such as *.py.
        type: Only files of this ripgrep type, such as py or js.
        output_mode: The files' names, the matching lines, or a count for each file.
        ignore_case: Ignore case.
        numbered: Show line numbers.
        after: Lines to show after each match.
        before: Lines to show before each match.
        around: Lines to show on both sides.
        context: The same as -C.
        multiline: Let a match span lines.
        head_limit: The most lines to return.
        offset: How many lines of the output to skip.
    """
    flags = regex.MULTILINE | regex.IGNORECASE * ignore_case | regex.DOTALL * multiline
    try:
        wanted = regex.compile(pattern, flags)
    except regex.error as error:
        raise InputError(f"The pattern is not a regular expression: {error}.") from None
    below = _below(copy, path)
    names = file_types.of_type(below, type) if type else list(below)
    if glob:
        names = _matching(names, glob, patterns.MATCHBASE | patterns.NEGATE | patterns.NEGATEALL)
    reach = before or around or context, after or around or context
    unsearched: list[str] = []

    def search() -> Iterator[str]:
        left = float(SECONDS)
        for name in (below[each] for each in names if copy.files[below[each]].mode != tree.LINK):
            text, started = _text(name, copy.content(name), unsearched), time.monotonic()
            lines, hits = _hits(text, wanted, multiline, max(left, 0.001))
            left -= time.monotonic() - started
            if hits and output_mode != "content":
                yield f"{name}:{len(hits)}" if output_mode == "count" else name
                continue
            near = {n for hit in hits for n in range(max(hit - reach[0], 0), hit + reach[1] + 1)}
            for number in sorted(n for n in near if n < len(lines)):
                mark, line = ":" if number in hits else "-", _shortened(lines[number], wanted)
                yield f"{name}{mark}{number + 1}{mark}{line}" if numbered else f"{name}{mark}{line}"

    try:
        remedy = "Narrow the search, or use offset."
        found = await event_loops.in_thread(lambda: _bounded(search(), offset, head_limit, remedy))
    except TimeoutError:
        raise InputError(f"The search took over {SECONDS} s. Simplify the pattern.") from None
    notes = [f"[Not searched: {each}]" for each in unsearched[:MOST_UNSEARCHED]]
    if rest := unsearched[MOST_UNSEARCHED:]:
        notes.append(f"[Nor was all of {counted(len(rest), 'other file')}.]")
    return "\n".join([found or "Nothing matches.", *notes])


def _text(name: str, content: bytes, unsearched: list[str]) -> str:
    """Adds to `unsearched` if the file may hold words that are not in its text."""
    try:
        reading = reader.read(name, content, html_as_source=True)
    except Unreadable as why:
        if not isinstance(why, formats.NotText) or name.lower().endswith(formats.DOCUMENTS):
            unsearched.append(f"{name}, since {why}.")
        return ""
    if places := _without_text(reading, name):
        unsearched.append(f"{name} ({places}), which has no text to search.")
    return "" if reading.kind == "image" else reading.text


def _without_text(reading: Reading, name: str) -> str:
    if reading.kind == "image":  # Scanners and phones save JPEG. Other images are seldom papers.
        return "an image" if name.lower().endswith((".jpg", ".jpeg")) else ""
    missing = (part for part in reading.parts if part.picture or part.is_unread_attachment)
    return listed(dict.fromkeys(part.where or "its pictures" for part in missing), 10)


def _shortened(line: str, wanted: "regex.Pattern[str]") -> str:
    """Around its first match, with the column from which Read would show the same."""
    if len(line) <= LONGEST_LINE:
        return line
    line = secrets.hide(line)  # A part of one would not be recognised later.
    found = wanted.search(line, timeout=SECONDS)
    start = max(found.start() - 100, 0) if found and found.end() > LONGEST_LINE else 0
    before = f"[from column {start + 1}] " if start else ""
    return (
        before + line[start : start + LONGEST_LINE] + " [cut]" * bool(line[start + LONGEST_LINE :])
    )


def _hits(
    text: str, wanted: "regex.Pattern[str]", multiline: bool, left: float
) -> tuple[list[str], set[int]]:
    text = text.removesuffix("\n")
    if not text or not wanted.search(text, concurrent=True, timeout=left):
        return [], set()
    lines = text.split("\n")
    if not multiline:
        return lines, {n for n, line in enumerate(lines) if wanted.search(line, timeout=left)}
    hits: set[int] = set()
    number = position = 0
    for match in wanted.finditer(text, concurrent=True, timeout=left):
        number, position = number + text.count("\n", position, match.start()), match.start()
        hits.update(range(number, number + match[0].removesuffix("\n").count("\n") + 1))
    return lines, hits


def _below(copy: WorkingCopy, path: str) -> dict[str, str]:
    """Each file's name from `path`, with its name from the top of the workspace."""
    start = paths.inside(copy, path)
    name = str(start.relative_to(copy.folder))
    if name in copy.files:
        return {start.name: name}
    copy.write_out(start)
    if not start.is_dir():
        raise InputError(f"There is no file or folder {path}.")
    prefix = "" if name == "." else f"{name}/"
    return {
        each.removeprefix(prefix): each for each in sorted(copy.files) if each.startswith(prefix)
    }


def _matching(names: list[str], pattern: str, flags: int = 0) -> list[str]:
    try:
        return list(patterns.globfilter(names, pattern, flags=GLOB | flags))
    except Exception as error:  # wcmatch's errors have no common base.
        raise InputError(f"The pattern cannot be used: {error}") from None


def _bounded(lines: Iterator[str], skip: int, most: int, remedy: str) -> str:
    shown: list[str] = []
    room = MOST_CHARACTERS
    for number, line in enumerate(lines):
        if room < 0 or 0 < most <= len(shown):
            return "\n".join([*shown, f"[Cut after {len(shown):,} lines. {remedy}]"])
        if number >= skip:
            shown.append(line)
            room -= len(line)
    return "\n".join(shown)
