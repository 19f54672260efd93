"""A commit as Chordal stores it: a message and changes to files, with no git object."""

import dataclasses
import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster.workspace import tree
from chordal_cluster.workspace.blob_cache import JobBlobs
from chordal_cluster.workspace.merge_order import SubtaskChanges
from chordal_cluster.workspace.tree import Changes

JOB = "Chordal-Job"
"""The trailer by which a job's commits are known, after a rebase or a squash too."""
ORIGINAL_ID = "Original-Commit"
"""The trailer with the user's id of a commit that has another in the sandbox."""


@dataclass(frozen=True)
class Commit:
    key: str
    """It stays the same wherever the commit is replayed."""
    changes: Changes
    subtask: str = ""
    worker: str = ""
    message: str | None = None
    """Null if no agent made the commit."""
    date: int = 0
    replaces: Sequence[str] = ()
    """The keys of the earlier commits that its agent amended, squashed or reset."""
    untracks: Sequence[str] = ()
    """The files that git no longer tracks, although the job still has them."""
    is_rest: bool = False
    """It holds what its subtask left uncommitted."""
    job: str = ""
    instruction: str = ""
    """Its subtask's. No sandbox shows it, since a worker sees only its own assignment."""


def with_trailer(message: str, name: str, value: str) -> str:
    """It joins the message's own trailers, which git looks for only in the last paragraph."""
    _, has_body, last = (text := message.rstrip()).rpartition("\n\n")
    joins = has_body and all(re.match(r"[\w-]+: |\s", line) for line in last.split("\n"))
    return text + ("\n" if joins else "\n\n") + f"{name}: {value}\n"


def from_json(data: dict[str, Any]) -> Commit:
    return dataclasses.replace(Commit(**data), changes=tree.changes_from(data["changes"]))


def encode_with(changes: Changes, commits: Sequence[Commit]) -> bytes:
    """A subtask's commits go in the blob of its changes, so all that keeps those keeps them too."""
    return tree.encode({**changes, tree.COMMITS: list(map(vars, commits))} if commits else changes)


def stored_in(content: bytes) -> list[Commit]:
    return list(map(from_json, json.loads(content).get(tree.COMMITS, ())))


async def of_layers(blobs: JobBlobs, layers: Sequence[SubtaskChanges]) -> list[Commit]:
    """Each subtask's own, or one for a subtask that made none."""
    every = await blobs.changes([layer.changes for layer in layers])
    return [
        commit
        for (subtask, blob), changes in zip(layers, every, strict=True)
        for commit in stored_in(blobs.read(blob)) or [Commit(f"{subtask}:{blob}", changes, subtask)]
    ]


def within(commits: Iterable[Commit], paths: Collection[str]) -> list[Commit]:
    """Only their changes to `paths`."""
    return [
        dataclasses.replace(each, changes=changes)
        for each in commits
        if (changes := {path: pair for path, pair in each.changes.items() if path in paths})
    ]


def blobs_in(commits: Iterable[Commit]) -> set[str]:
    return {blob for each in commits for blob in tree.blobs_in(each.changes)}
