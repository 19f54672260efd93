"""Blocking calls to a folder or a bucket, through obstore."""

import contextlib
import itertools
import math
import os
import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from chordal_schemas.errors import InputError

EXAMPLES = "file:///folder, s3://bucket/prefix, gs://bucket/prefix or az://container/prefix"
URL = re.compile(r"file://(localhost)?/[^?#\0]*|(s3|gs|az)://[\w.-]+(/[^?#\0]*)?")
RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}


def checked_url(url: str, what: str) -> str:
    # The URL is not repeated, since it may hold a password.
    if not URL.fullmatch(url):
        raise InputError(f"{what} should be {EXAMPLES}. Keys go in the cloud's usual variables.")
    return re.sub(r"(?<=[^/:])/+$", "", url)


def folder_of(url: str) -> Path | None:
    found = re.match(r"file://[^/]*(.*)", url)
    return found and Path(unquote(found[1], errors="surrogateescape"))


def is_same(url: str, other: str) -> bool:
    one, two = folder_of(url), folder_of(other)
    with contextlib.suppress(OSError):
        return url == other or bool(one and two and one.samefile(two))
    return False


class Backend:
    def __init__(self, url: str, seconds: float) -> None:
        """One request may take `seconds`."""
        from obstore import store

        self._folder = folder_of(url)
        self._synced: set[Path] = set()
        """Folders whose own names are on the disk."""
        self._store: Any
        if self._folder:
            self._store = store.LocalStore(self._folder)
            return
        # It is plain HTTP only if the user has given such an endpoint.
        options: Any = {"allow_http": True, "timeout": timedelta(seconds=seconds)}
        self._store = store.from_url(url, client_options=options, retry_config=RETRIES)

    def get(self, name: str, most_bytes: float = math.inf) -> bytes | int | None:
        """Only its size, if it is larger than `most_bytes`."""
        try:
            found = self._store.get(name)
            return size if (size := found.meta["size"]) > most_bytes else bytes(found.bytes())
        except FileNotFoundError:
            return None

    def put(self, contents: Sequence[tuple[str, bytes]]) -> None:
        for name, content in contents:
            # In one request, since the parts of an upload that is cut off would stay, unlisted.
            self._store.put(name, content, use_multipart=False)
        if self._folder:
            self._sync(self._folder, [Path(name) for name, _ in contents])

    def _sync(self, root: Path, files: list[Path]) -> None:
        """obstore leaves it to the system when a folder's files reach the disk."""
        folders = {each.parent for each in files}
        above = {each for folder in folders - self._synced for each in folder.parents}
        for path in (*files, *folders, *above):
            descriptor = os.open(root / path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        self._synced |= folders

    def delete(self, names: Sequence[str]) -> None:
        # A request for many stops at the first that is gone, except on S3.
        if len(names) > 1 and not self._folder:
            with contextlib.suppress(FileNotFoundError):
                self._store.delete(list(names))
                return
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                self._store.delete(name)
            # What obstore had written when it was killed, which it neither lists nor deletes.
            with contextlib.suppress(FileNotFoundError):
                for number in itertools.count(1) if self._folder else ():
                    os.unlink(f"{self._folder}/{name}#{number}")

    def first_names(self, most: int, folder: str) -> list[str]:
        found = (
            each["path"]
            for page in self._store.list(folder or None, chunk_size=most)
            for each in page
        )
        return list(itertools.islice(found, most))
