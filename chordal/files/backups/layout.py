"""What a backup consists of. Its index is written last, so one that has an index is whole."""

import os
import re
from pathlib import Path

from chordal_cluster.objects import blob_id
from chordal_cluster.objects.backend import checked_url
from chordal_cluster.objects.object_store import ObjectStore
from chordal_schemas.errors import InputError
from chordal_schemas.records import Record
from chordal_schemas.text import clip

INDEX = "chordal-backup.json"
UNFINISHED = "chordal-backup.unfinished"
REDIS, OBJECTS = "redis/", "objects/"


class Index(Record):
    format: int
    taken_at: int
    """In milliseconds, by Redis's clock."""
    store: str | None
    """The folder of the object store that the cluster had."""
    files: dict[str, str]
    """The hash of each, with Redis's parts in their order."""

    missing: list[str]
    """Objects that the store had lost."""
    hash: str = ""
    """Of all its other fields."""

    def sealed(self) -> "Index":
        own = blob_id(self.model_dump_json(exclude={"hash"}).encode())
        return self.model_copy(update={"hash": own})

    def under(self, folder: str) -> list[str]:
        return [name for name in self.files if name.startswith(folder)]


def place_of(given: str | os.PathLike[str]) -> ObjectStore:
    if not (text := os.fspath(given)).strip():
        raise InputError("Name the backup's folder, or its URL.")
    if re.match(r"\w+://|(s3|gs|az|file):", text):
        return ObjectStore(checked_url(text, "A backup's URL"))
    try:
        (folder := Path(text).expanduser().resolve()).exists()
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot use the folder {clip(text, 200)}: {cause}".rstrip(".") + "."
        ) from None
    return ObjectStore(folder.as_uri())
