"""The states of an agent's repository in which its files are not the result that it means."""

from chordal_cluster.repository.own_commits import OwnCommits
from chordal_cluster.workspace import three_way
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import File, Tree
from chordal_schemas.text import listed, valid_text


def to(own: OwnCommits, cache: BlobCache, start: Tree, files: Tree) -> str | None:
    """`start` are the files that the subtask began with, and `files` those that it has now."""
    if own.unfinished:
        return f"A git {own.unfinished} is unfinished. Finish it, or abort it."
    undone = [
        valid_text(path)
        for path, (earlier, without) in own.lacking.items()
        if files.get(path) != start.get(path) and _lacks(cache, files.get(path), earlier, without)
    ]
    if not undone:
        return None
    return (
        f"Your files would undo earlier work, in {listed(undone, 5)}. HEAD no longer builds on "
        f"{own.started_at[:12]}, the commit that you started from. Go back to it, or merge it. To "
        "undo something on purpose, do that on top of it."
    )


def _lacks(cache: BlobCache, now: File | None, earlier: File | None, without: File | None) -> bool:
    """Not if the agent has amended the earlier work, so that it no longer merges."""
    if now == without:
        return True
    merged = now and earlier and without and three_way.merge(cache, without, now, earlier, ("", ""))
    return bool(merged and merged[1] and merged[0] != now)
