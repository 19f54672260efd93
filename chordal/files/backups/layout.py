"""What a backup consists of. Its index is written last, so one that has an index is whole."""

import os
from pathlib import Path

from chordal_cluster.objects.backend import checked_url
from chordal_cluster.objects.object_store import ObjectStore
from chordal_schemas.errors import InputError
from chordal_schemas.records import Record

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

    def under(self, folder: str) -> list[str]:
        return [name for name in self.files if name.startswith(folder)]


def place_of(given: str | os.PathLike[str]) -> ObjectStore:
    if not (text := os.fspath(given)).strip():
        raise InputError("Name the backup's folder, or its URL.")
    if "://" in text:
        return ObjectStore(checked_url(text, "A backup's URL"))
    return ObjectStore(Path(text).expanduser().resolve().as_uri())
