"""The states of an agent's repository in which its files are not the result that it means."""

import re
from collections.abc import Collection

from chordal_cluster.repository.own_commits import OwnCommits
from chordal_cluster.workspace import three_way
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import File, Tree
from chordal_schemas.text import listed, valid_text

MARKER = re.compile(rb"^<{7} ", re.MULTILINE)


def to(
    own: OwnCommits, cache: BlobCache, start: Tree, files: Tree, by_user: Collection[str]
) -> str | None:
    """It began with `start`, and now has `files`. `by_user` are the user's uncommitted paths."""
    if own.unfinished:
        return f"A git {own.unfinished} is unfinished. Finish it, or abort it."
    if marked := [p for p in own.unmerged if p in files and cache.holds(files[p].blob, MARKER)]:
        return f"Git's conflict markers are still in {listed(map(valid_text, marked), 5)}."
    undone = [
        path
        for path, (earlier, without) in own.lacking.items()
        if files.get(path) != start.get(path) and _lacks(cache, files.get(path), earlier, without)
    ]
    # An amend or a squash may take things out on purpose. A checkout or a hard reset takes all.
    if any(_is_kept(cache, files, path, *both) for path, both in own.lacking.items()):
        undone = [path for path in undone if path in by_user]
    if not undone:
        return None
    return (
        f"Your files would undo earlier work, in {listed(map(valid_text, undone), 5)}. HEAD no "
        f"longer builds on {own.started_at[:12]}, the commit that you started from. Go back to it, "
        "or merge it. To undo something on purpose, do that on top of it."
    )


def _lacks(cache: BlobCache, now: File | None, earlier: File | None, without: File | None) -> bool:
    """Not if the agent has rewritten the earlier lines, so that they no longer merge."""
    if now == without:
        return True
    merged = now and earlier and without and three_way.merge(cache, without, now, earlier, ("", ""))
    return bool(merged and merged[1] and merged[0] != now)


def _is_kept(
    cache: BlobCache, files: Tree, path: str, earlier: File | None, without: File | None
) -> bool:
    """As it was, under another name, or with at least half of its new lines."""
    if (now := files.get(path)) == earlier or not earlier:
        return now == earlier
    if now is None:
        return bool(cache.sizes[earlier.blob]) and earlier in files.values()
    has, made, had = (
        set(cache.read(f.blob).splitlines() if f else ()) for f in (now, earlier, without)
    )
    return 2 * len((made - had) & has) >= max(len(made - had), 1)
