"""What this machine keeps for one scope, such as its index, and how that is dropped."""

import contextlib
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from chordal_cluster import fingerprint, folders


def folder(kind: str, scope_id: str, *deciding: object) -> Path:
    return folders.home() / kind / f"{scope_id}-{fingerprint.digest(*deciding)}"


def drop_folders(erased: Mapping[str, float]) -> None:
    """`erased` has the seconds since each scope was erased. What was made since then stays."""
    for kind in ("knowledge", "setups"):
        for each in (folders.home() / kind).glob("*/"):
            scope_id, named, _ = each.name.partition("-")
            # Format 1's folders are named for no scope, so any may hold this one's data.
            if not each.is_dir() or (named and scope_id not in erased):
                continue
            with contextlib.suppress(FileNotFoundError):
                if not named or each.stat().st_mtime < time.time() - erased[scope_id] + 1:
                    _drop(kind, each)


def _drop(kind: str, each: Path) -> None:
    if kind == "knowledge":
        from chordal_cluster.search import replica  # It loads the search libraries.

        replica.discard(each)
    else:
        shutil.rmtree(each, ignore_errors=True)
