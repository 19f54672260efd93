"""Remembers which jobs were applied to a folder.

The folder alone cannot tell an edit that was never applied from one that the user took back.
"""

import contextlib
from collections.abc import Collection
from pathlib import Path

from chordal.service.jobs.diff import JobFiles
from chordal_cluster import fingerprint, folders
from chordal_cluster.workspace import tree
from chordal_schemas.errors import SetupError
from chordal_schemas.text import valid_text


def write(files: JobFiles, folder: Path) -> None:
    receipt = _of_each_job(files, folder)[-1]
    with contextlib.suppress(SetupError, OSError):
        folders.private(receipt.parent)
        receipt.touch()


def jobs_applied(files: JobFiles, folder: Path, in_history: Collection[str]) -> list[bool]:
    """For each job of the conversation. `in_history` are those whose commits the folder has."""
    receipts = zip(files.jobs, _of_each_job(files, folder), strict=True)
    return [job in in_history or receipt.exists() for job, receipt in receipts]


def _of_each_job(files: JobFiles, folder: Path) -> list[Path]:
    results = zip(files.jobs, [*files.starts[1:], files.merged.files], strict=True)
    place = valid_text(str(folder))
    names = (fingerprint.digest(place, job, tree.encode(made).decode()) for job, made in results)
    return [folders.home() / "applied" / name for name in names]
