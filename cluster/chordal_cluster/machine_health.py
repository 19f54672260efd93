"""Tells a fault of this machine, such as a full disk, from a fault of the work."""

import contextlib
import errno
import os
from pathlib import Path

FAULTS = {
    errno.ENOSPC: "its disk is full",
    errno.EDQUOT: "its disk quota is used up",
    errno.EFBIG: "its limit on the size of a file is too low",
    errno.EROFS: "its disk is read-only",
    errno.EIO: "its disk gives errors",
    errno.EMFILE: "it is out of file descriptors",
    errno.ENFILE: "it is out of file descriptors",
}
EXIT_STATUSES = {code: status for status, code in enumerate(FAULTS, 230)}
"""How a child process that can write nothing says why."""
SPARE_BYTES = 256 * 2**10
SPARE_DESCRIPTORS = 16


def fault_in(error: BaseException | None) -> str | None:
    """The machine's fault that led to `error`, if one did."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in FAULTS:
            return FAULTS[error.errno]
        error = error.__cause__ or error.__context__
    return None


def probe(folder: Path) -> str | None:
    """Why work could not be done in `folder` now, if it could not."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=folder) as file, contextlib.ExitStack() as opened:
            for _ in range(SPARE_DESCRIPTORS):
                opened.callback(os.close, os.dup(file.fileno()))
            # Random, since a disk that compresses would need no room for zeros.
            file.write(os.urandom(SPARE_BYTES))
    except OSError as error:
        return fault_in(error)
    return None
