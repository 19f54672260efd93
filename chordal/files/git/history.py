"""Packs the last commits of the user's repository for the sandbox.

It works in an empty repository that borrows the user's objects, so that it fetches nothing, and
sees none of their config.
"""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from chordal.files.git import rewrite, tags
from chordal.files.git.user_repository import Entry, UserRepository
from chordal_cluster.repository.base import History
from chordal_cluster.workspace import git
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import SetupError
from chordal_schemas.size_limits import MB

DEPTHS = (1000, 100, 10, 1)
"""Commits. The next is tried if those are too large, or a partial clone lacks their files."""
MOST_BYTES = 32 * MB
MOST_FOR_BASE = 100 * MB
"""Of the base commit's contents that are not among the job's files."""


def pack(
    repository: UserRepository,
    commit: str,
    given: Mapping[str, str],
    entries: Mapping[str, Entry],
    files: Snapshot,
) -> History | None:
    """`given` has git's id for each of the job's files, whose contents need not be sent twice.

    The packs join the contents of `files`.
    """
    objects, shallow = repository.path("objects"), repository.path("shallow")
    for depth in DEPTHS:
        with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
            own = git.create(Path(scratch), repository.object_format)
            git.borrow(own.folder, objects)
            if shallow.exists():
                shutil.copyfile(shallow, own.folder / "shallow")
            try:
                parents, cut = _last_commits(own, commit, depth, repository.prefix)
                ids = rewrite.shareable(own, repository, parents, given, files.left_out)
                head, cut = ids[next(iter(parents))], sorted(ids[each] for each in cut)
                named = tags.of(own, repository, commit, ids)
                (own.folder / "shallow").write_bytes(git.lines(cut))
                tips, at_base = [head, *named.values()], {each.id for each in entries.values()}
                if packs := _packs(own, tips, set(given.values()), at_base):
                    blobs = {name: files.add(content) for name, content in packs.items()}
                    about = len(parents), cut, named, repository.object_format, head != commit
                    return History(blobs, head, *about)
            except SetupError:
                continue
    return None


def _last_commits(
    own: Git, commit: str, depth: int, prefix: str
) -> tuple[dict[str, list[str]], list[str]]:
    """The parents of each, newest first, and the commits whose parents are cut off."""
    only = [f":(literal){prefix}"] if prefix else []
    found = own.text("rev-list", "--parents", f"--max-count={depth}", commit, "--", *only)
    parents = {name: rest for name, *rest in map(str.split, found.splitlines())}
    cut = [name for name, rest in parents.items() if rest and parents.keys().isdisjoint(rest)]
    parents |= {name: [] for name in cut}
    # Git can cut off only all of a commit's parents, so an old branch keeps its last commit.
    old = sorted({each for rest in parents.values() for each in rest} - parents.keys())
    parents |= {name: [] for name in old}
    shallow = own.folder / "shallow"
    by_user = shallow.read_text().split() if shallow.exists() else []
    return parents, list(dict.fromkeys([*cut, *old, *filter(parents.__contains__, by_user)]))


def _packs(
    own: Git, tips: list[str], given: set[str], at_base: set[str]
) -> dict[str, bytes] | None:
    """The first depends on the commit alone, so Redis holds it once whatever is uncommitted."""
    walked = own("rev-list", "--objects", "--missing=print", "--stdin", stdin=git.lines(tips))
    named = {line.partition(b" ")[0].decode(): line for line in walked.split(b"\n")[:-1]}
    if any(each.startswith("?") and each[1:] not in given for each in named):
        return None
    earlier = [each for each in named if each not in at_base and each[0] != "?"]
    lacking = [each for each in named if each in at_base and each not in given]
    packs: dict[str, bytes] = {}
    for ids, most in ((earlier, MOST_BYTES), (lacking, MOST_FOR_BASE)):
        if not ids:
            continue
        sizes = own("cat-file", "--batch-check=%(objectsize:disk)", stdin=git.lines(ids))
        if sum(map(int, sizes.split())) > 4 * most:  # Loose objects shrink as they are packed.
            return None
        # With one thread, the same objects give the same bytes. A wider search gains under 3%.
        how = ("--quiet", "--threads=1", "--delta-base-offset", "--window=2", "--compression=1")
        wanted, start = b"".join(named[each] + b"\n" for each in ids), str(own.folder / "pack")
        name = own.text("-c", "core.bigFileThreshold=4m", "pack-objects", *how, start, stdin=wanted)
        made = [own.folder / f"pack-{name}.{kind}" for kind in ("pack", "idx")]
        if sum(each.stat().st_size for each in made) > most:
            return None
        packs |= {each.name: each.read_bytes() for each in made}
    return packs
