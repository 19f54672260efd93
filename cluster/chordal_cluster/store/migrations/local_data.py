"""What formats 1 and 2 left on a machine, outside Redis."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from chordal_cluster import folders
from chordal_cluster.store.migrations.old_data import OldData
from chordal_cluster.store.redis.connection import Connection

FILES_COMPARED = 20


def drop_folders_of_no_scope() -> None:
    """Format 1's copies of indexes and sandbox setups, which `erase` could not tell apart."""
    for kind in ("knowledge", "setups"):
        for each in (folders.home() / kind).glob("*/"):
            if "-" not in each.name:
                folders.remove(each)


async def fits_team(
    connection: Connection, name: str, workers: Iterable[str], folder: Path
) -> bool:
    """False if what is stored under `name` has none of these workers, or other files.

    These formats did not record which of a local cluster's unnamed teams had a name.
    """
    data = OldData(connection)
    roles = set(await data.items("HKEYS", f"chordal:{name}:roles"))
    if f"{name}.supervisor" in roles and not roles & {f"{name}.{each}" for each in workers}:
        return False
    indexed = await data.pairs("HGETALL", f"chordal:{name}:knowledge:files")
    inside = [source for source in indexed if not os.path.isabs(source)][:FILES_COMPARED]
    same = [_has_digest(folder / each, json.loads(indexed[each])["digest"]) for each in inside]
    return 2 * sum(same) >= len(same)


def _has_digest(file: Path, digest: str) -> bool:
    """A digest starts from the version of the way in which its file was split."""
    try:
        data = file.read_bytes()
    except OSError:
        return False
    return any(hashlib.sha256(each + data).hexdigest().startswith(digest) for each in (b"1", b"2"))
