"""Remembers which jobs were applied to a folder.

The folder alone cannot tell an edit that was never applied from one that the user took back.
"""

import contextlib
from pathlib import Path

from chordal.service.jobs.diff import JobFiles
from chordal_cluster import fingerprint, folders
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.git import Git
from chordal_schemas.errors import SetupError
from chordal_schemas.text import valid_text

BRANCHES = ".branches"
"""Ends the name of a receipt that lists the last commit of each branch that was made."""


def write(files: JobFiles, folder: Path, commit: str | None = None) -> None:
    receipt = _of_each_job(files, folder)[-1]
    with contextlib.suppress(SetupError, OSError):
        folders.private(receipt.parent)
        with receipt.with_suffix(BRANCHES if commit else "").open("a") as file:
            file.write(f"{commit}\n" if commit else "")


def jobs_applied(files: JobFiles, folder: Path, ref: str | None = None) -> list[bool]:
    """For each job of the conversation, whether the folder has its result, or that commit has."""

    def is_applied(receipt: Path) -> bool:
        listing, git = receipt.with_suffix(BRANCHES), Git(folder, personal=True)
        tips = listing.read_text().split() if listing.exists() else []
        found = (git.ask("merge-base", "--is-ancestor", each, ref or "HEAD") for each in tips)
        return (receipt.exists() and not ref) or any(each is not None for each in found)

    return list(map(is_applied, _of_each_job(files, folder)))


def _of_each_job(files: JobFiles, folder: Path) -> list[Path]:
    results = zip(files.jobs, [*files.starts[1:], files.merged.files], strict=True)
    place = valid_text(str(folder))
    names = (fingerprint.digest(place, job, tree.encode(made).decode()) for job, made in results)
    return [folders.home() / "applied" / name for name in names]
