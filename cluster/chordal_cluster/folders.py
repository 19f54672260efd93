"""Where Chordal keeps things on this machine."""

import contextlib
import os
import shutil
from pathlib import Path

from chordal_cluster import fingerprint
from chordal_schemas.errors import SetupError


def home() -> Path:
    """The local cluster's data."""
    if chosen := os.environ.get("CHORDAL_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("chordal")


def downloads() -> Path:
    """Programs that can be fetched again, shared by every home."""
    import platformdirs

    return platformdirs.user_cache_path("chordal")


def private(folder: Path) -> Path:
    """Make `folder`, closed to other users."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise SetupError(f"{folder} belongs to another user. Remove it, or set CHORDAL_HOME.")
        folder.chmod(0o700)
    except OSError as error:
        raise SetupError(
            f"Cannot use {folder}: {error.strerror}. Set CHORDAL_HOME to a folder you can write."
        ) from error
    return folder


def new_private(folder: Path) -> None:
    """For a folder that a user has named. Its name outlasts a power cut."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.fsync(descriptor := os.open(folder.parent, os.O_RDONLY))
        os.close(descriptor)
    except OSError as error:
        raise SetupError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def remove(folder: Path) -> None:
    """Remove as much as can be, even from folders that a program has made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    for each in (left := [folder]):
        with contextlib.suppress(OSError):
            if not each.is_symlink() and each.is_dir():
                each.chmod(0o700)
                left += each.iterdir()
    shutil.rmtree(folder, ignore_errors=True)


def of_scope(kind: str, scope_id: str, *deciding: object) -> Path:
    return home() / kind / f"{scope_id}-{fingerprint.digest(*deciding)}"
