"""A tree of files: each path with its kind and the id of its content."""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chordal_cluster.objects import blob_id
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError

PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"
SEEN_AT = "/workspace"
"""Where a command in the sandbox finds its copy."""
COMMITS = ".git"
"""Among a subtask's stored changes, the key of its commits. No file can have that path."""
INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


class File(NamedTuple):
    mode: str
    blob: str


Tree = dict[str, File]
Changes = dict[str, tuple[File | None, File | None]]
"""Each path with what it was and what it became."""


def diff(before: Tree, after: Tree) -> Changes:
    paths = sorted({path for path, _ in before.items() ^ after.items()})
    return {path: (before.get(path), after.get(path)) for path in paths}


def patched(tree: Tree, changes: Changes) -> Tree:
    both = tree | {path: new for path, (_, new) in changes.items()}
    return {path: file for path, file in both.items() if file}


def blobs_in(changes: Changes) -> set[str]:
    return {file.blob for pair in changes.values() for file in pair if file}


def folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    while paths := {path.rpartition("/")[0] for path in paths} - {""} - found:
        found.update(paths)
    return found


def check_path(path: str) -> None:
    """Trees come from Redis and from models, so no path is written before it has passed here."""
    if "\0" in path or any(map(is_forbidden, path.split("/"))):
        raise InputError(f'"{path}" is not allowed in a workspace. Nothing may be under .git.')


def is_forbidden(part: str) -> bool:
    # Some file systems ignore case and certain invisible characters.
    return part in ("", ".", "..") or INVISIBLE.sub("", part).lower().rstrip(". ") == ".git"


def encode(tree: Mapping[str, object]) -> bytes:
    return json.dumps(tree, sort_keys=True, separators=(",", ":")).encode()


def decode(content: bytes) -> Tree:
    return {path: File(*file) for path, file in json.loads(content).items()}


def decode_changes(content: bytes) -> Changes:
    return changes_from(json.loads(content))


def changes_from(data: dict[str, Any]) -> Changes:
    pairs = (each for each in data.items() if each[0] != COMMITS)
    return {path: (old and File(*old), new and File(*new)) for path, (old, new) in pairs}


def mode_of(status: os.stat_result) -> str | None:
    """Null for what a tree cannot hold, such as a folder or a pipe."""
    if stat.S_ISREG(status.st_mode):
        return EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
    return LINK if stat.S_ISLNK(status.st_mode) else None


def content_of(path: Path) -> bytes:
    """A link's content is its target."""
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()


@dataclass
class Snapshot:
    """A tree, with the means to read each blob of it."""

    tree: Tree = field(default_factory=dict)
    contents: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """The credential files and folders that were passed over."""

    def add(self, content: bytes) -> str:
        blob = blob_id(content)
        self.contents[blob] = lambda: content
        return blob


def check_size(sizes: dict[str, int], has_store: bool = False) -> None:
    problem: object
    most = size_limits.WORKSPACE_BYTES if has_store else size_limits.UNSTORED_WORKSPACE_BYTES
    largest = max(sizes, key=sizes.__getitem__, default="")
    if len(sizes) > size_limits.WORKSPACE_FILES:
        problem = f"The workspace has more than {size_limits.WORKSPACE_FILES:,} files."
    elif sizes.get(largest, 0) > size_limits.WORKSPACE_FILE_BYTES:
        problem = size_limits.too_large(largest, size_limits.WORKSPACE_FILE_BYTES)
    elif sum(sizes.values()) > most:
        problem = size_limits.too_large("The workspace", most)
        problem = (
            problem
            if has_store
            else f"{problem} With CHORDAL_STORE_URL set, a folder may have 10 GB."
        )
    else:
        return
    raise InputError(f"{problem} List what the job does not need in a .gitignore file.")


def inner_target(folder: Path, name: str, alias: str | None = None) -> str | None:
    """A target that means the same in any copy of `folder`, or null if the link leads outside."""
    link = folder / name
    written = os.readlink(link)
    aliased = alias and Path(written).is_relative_to(alias)
    target = Path(os.path.realpath(f"{folder}{written[len(alias or '') :]}" if aliased else link))
    if not target.is_relative_to(folder):
        return None
    leaves = os.path.normpath(os.path.join(os.path.dirname(name), written)).split(os.sep)[0]
    return os.path.relpath(target, link.parent) if leaves in ("", "..") else written


def read_file(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"{folder / name}: {error.strerror}.") from None
