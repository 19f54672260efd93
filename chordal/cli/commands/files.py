"""Commands that get a job's files out."""

import base64
import sys
from pathlib import Path
from typing import Annotated

import typer

from chordal.cli import output
from chordal.cli.options import CommonFlags, JobId, argument, command, flag, switch

commands = typer.Typer()


@command(commands)
def diff(common: CommonFlags, job: JobId) -> None:
    """Show what a job changed in its workspace."""
    found = common.client.diff(job)
    if common.json or sys.stdout.isatty():
        common.report(found, found.patch.removesuffix("\n"))
    else:
        # For `git apply`, which needs its bytes as they are.
        exact = found.patch_base64
        sys.stdout.buffer.write(base64.b64decode(exact) if exact else found.patch.encode())
    if not found.files:
        output.note("The job has changed no file.")
    for path in found.conflicts:
        output.note(f"There is a conflict in {path}.")


@command(commands)
def apply(
    common: CommonFlags,
    job: JobId,
    folder: Annotated[
        Path | None, argument("[DIR]", "Default: its --workspace, else here.")
    ] = None,
    partial: Annotated[bool, switch("--partial", "The job need not be done.")] = False,
    branch: Annotated[str | None, flag("NAME", "Commit to a new git branch instead.")] = None,
) -> None:
    """Write a job's changes to your folder. Your own newer edits are kept."""
    made = common.client.apply(job, folder, partial=partial, branch=branch)
    if made.branch:
        listing = output.table([[each.id[:10], each.author, each.subject] for each in made.commits])
        text = f"{listing or 'No commit'}\non the new branch {made.branch} in {made.folder}"
    else:
        listing = output.table([[each.change, each.path] for each in made.files])
        text = f"{listing}\nin {made.folder}" if listing else "There was nothing to write."
    common.report(made, text)
    for warning in made.warnings:
        output.warn(warning)


@command(commands)
def export(common: CommonFlags, job: JobId, folder: Annotated[Path, argument("DIR")]) -> None:
    """Hand a job over to a person: its files, results, transcripts and what is open."""
    made = common.client.export(job, folder)
    common.report(made, f"Start with {folder / 'README.md'}")
