"""Commands that back a cluster up, and restore it."""

from typing import Annotated

import typer

from chordal.cli.options import CommonFlags, argument, command
from chordal_schemas.text import counted, listed

commands = typer.Typer()


@command(commands)
def backup(
    common: CommonFlags,
    destination: Annotated[str, argument("DESTINATION", "A new folder, or a store's URL.")],
) -> int:
    """Copy all that every team has in Redis and in the store. Jobs may keep running."""
    done = common.client.backup(destination)
    text = (
        f"Backed up the cluster as it was at {done.taken_at:%Y-%m-%d %H:%M:%S} UTC to {done.url}: "
        f"{counted(done.jobs, 'job')}, {done.bytes / 2**20:,.1f} MB."
    )
    if done.missing:
        lost = f"{counted(len(done.missing), 'object')}: {listed(done.missing, 3)}"
        text += f"\nIt is not whole, since the store had lost {lost}."
    common.report(done, text)
    return int(bool(done.missing))


@command(commands)
def restore(
    common: CommonFlags,
    source: Annotated[str, argument("SOURCE", "The folder or the URL of a backup.")],
) -> None:
    """Bring a backup into an empty Redis. Jobs that had not ended are paused."""
    done = common.client.restore(source)
    lines = ["Restored.", *done.warnings]
    if done.paused:
        lines.append(
            f"{counted(len(done.paused), 'job')} had not ended. Paused: "
            f"{listed(done.paused, 20)}. Let each go on with `chordal resume JOB`. It may have got "
            "further after the backup, so it asks a person before each side effect."
        )
    common.report(done, "\n\n".join(lines))
