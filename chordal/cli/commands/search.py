"""Commands that read files, make them searchable, and search them."""

import contextlib
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, Scope, argument, command, flag
from chordal_schemas.text import counted, dollars

if TYPE_CHECKING:
    from chordal_schemas.search import Indexed, Spent

commands = typer.Typer()
SKIPS_SHOWN = 20
LOG_SECONDS = 10


@command(commands)
def read(common: CommonFlags, file: Annotated[str, argument("FILE")]) -> None:
    """Print a document's text as a model would be given it. Warnings go to stderr."""
    found = common.client.read(file)
    common.report(found, found.text.removesuffix("\n"))
    for warning in [] if common.json else found.warnings:
        output.note(f"Warning: {warning}")


@command(commands)
def index(
    common: CommonFlags,
    paths: Annotated[list[str], argument("PATH...", "Files or folders.")],
    scope: Scope = None,
) -> None:
    """Make text, code and documents searchable. Run it again after they change."""
    with _progress() as on_progress:
        done = common.client.index(*paths, scope=scope, on_progress=on_progress)
    if not common.json:
        _list([f"Skipped {each.source}: {each.reason}." for each in done.skipped], "Skipped")
        _list([f"{each.source}: {each.reason}" for each in done.warnings], "There are")
    common.report(done, _summary)


@command(commands)
def search(
    common: CommonFlags,
    query: Annotated[list[str], argument("QUERY", "Words, or a question.")],
    top: Annotated[int, flag("N", "How many passages.")] = 5,
    scope: Scope = None,
) -> None:
    """Show the indexed passages that best match a query."""
    hits = common.client.search(" ".join(query), top, scope=scope)
    passages = []
    for hit in hits:
        title = "  ".join(filter(None, [hit.place, hit.heading, f"({hit.score:.2f})"]))
        passages.append(f"{title}\n{textwrap.indent(hit.text, '    ')}")
    common.report(hits, "\n\n".join(passages))
    if not hits and not common.json:
        output.note("No passage matches. To add files: chordal index PATH")
    if cost := _cost(hits.spent):
        output.note(cost)


def _list(lines: list[str], start: str) -> None:
    for line in lines[:SKIPS_SHOWN]:
        output.note(line)
    if len(lines) > SKIPS_SHOWN:
        output.note(f"{start} {len(lines) - SKIPS_SHOWN:,} more. --json lists them all.")


def _summary(done: "Indexed") -> str:
    counts = {
        "added": done.added,
        "updated": done.updated,
        "unchanged": done.unchanged,
        "removed": done.removed,
        "skipped": len(done.skipped),
        "embedded again": done.embedded_again,
    }
    files = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    how = f"by keyword and with {done.embeddings}" if done.embeddings else "by keyword"
    return (
        f"Files: {files or 'none found'}.\nThe index holds {counted(done.passages, 'passage')} "
        f"of {counted(done.files, 'file')}, searched {how}.\n{_cost(done.spent)}"
    ).strip()


def _cost(spent: "Spent") -> str:
    if not spent.calls:
        return ""
    used = f"Embedding took {counted(spent.tokens, 'token')}"
    if spent.usd is None:
        return f"{used}, whose price is not known. Give the model `usd_per_million_tokens`."
    return f"{used}, and cost {'under $0.0001' if 0 < spent.usd < 0.0001 else dollars(spent.usd)}."


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and an occasional line in a log."""
    if not sys.stderr.isatty():
        said = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal said
            if time.monotonic() - said > LOG_SECONDS:
                said = time.monotonic()
                output.note(f"Indexed {done:,} of {counted(total, 'file')}.")

        yield log
        return

    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    console = Console(stderr=True)
    with progress.Progress("Indexing", *columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
