"""Takes out of a history what the workspace leaves out: credentials, and all outside its folder."""

import graphlib
import os
import re
from collections.abc import Collection, Mapping

from chordal.files.git import private_files
from chordal.files.git.private_files import Difference
from chordal.files.git.user_repository import UserRepository
from chordal_cluster.repository.commits import ORIGINAL_ID, with_trailer
from chordal_cluster.workspace import git
from chordal_cluster.workspace.git import Git

# What `diff-tree --stdin -z` prints: the two trees, and then each file that differs.
DIFFERENCE = re.compile(r"(\w+ \w+)\n|:\d+ \d+ \w+ (\w+) (\w)\0([^\0]*)\0")


def shareable(
    own: Git,
    repository: UserRepository,
    parents: Mapping[str, list[str]],
    given: Mapping[str, str],
    left_out: Collection[str],
) -> dict[str, str]:
    """Each commit's id in that history. It is the user's own until something is taken out."""
    empty = own.text("mktree")
    asked = git.lines(f"{name}:{repository.prefix}" for name in parents)
    found = own.text("cat-file", "--batch-check", stdin=asked).split("\n")
    trees = {
        name: about[0] if about[1:2] == ["tree"] or not repository.prefix else empty
        for name, about in zip(parents, map(str.split, found), strict=True)
    }
    pairs = {
        name: f"{trees[rest[0]] if rest else empty} {trees[name]}" for name, rest in parents.items()
    }
    differences = _differences(own, set(pairs.values()))
    private = private_files.find(own, repository, differences, given, left_out)

    removed: dict[str, set[str]] = {}
    rewritten: dict[str, list[str]] = {}
    for name in graphlib.TopologicalSorter(parents).static_order():
        difference, rest = differences.get(pairs[name], {}), parents[name]
        removed[name] = (removed[rest[0]] if rest else set()) - difference.keys()
        removed[name] |= {
            path
            for path, new in difference.items()
            if new and (path in private.paths or new in private.contents)
        }
        if repository.prefix or removed[name] or not rewritten.keys().isdisjoint(rest):
            rewritten[name] = rest
    new = _write(own, rewritten, trees, removed) if rewritten else {}
    return {name: new.get(name, name) for name in parents}


def _differences(own: Git, pairs: Collection[str]) -> dict[str, Difference]:
    found: dict[str, Difference] = {}
    said = os.fsdecode(own("diff-tree", "--stdin", "-r", "-z", stdin=git.lines(pairs)))
    for pair, content, how, path in DIFFERENCE.findall(said):
        if pair:
            last = found[pair] = {}
        else:
            last[path] = None if how == "D" else content
    return found


def _write(
    own: Git,
    parents: Mapping[str, list[str]],
    trees: Mapping[str, str],
    removed: Mapping[str, Collection[str]],
) -> dict[str, str]:
    """`parents` has each commit after its parents."""
    marks = {name: f":{number}" for number, name in enumerate(parents, 1)}
    shape = "--format=author %an <%ae> %ad%ncommitter %cn <%ce> %cd%x00%B"
    how = ("--no-walk=unsorted", "--stdin", "-z", "--date=raw")
    said = own("log", *how, shape, stdin=git.lines(parents)).split(b"\0")[:-1]
    stream = []
    for name, people, message in zip(parents, said[::2], said[1::2], strict=True):
        stream += [git.lines(["reset refs/new", "commit refs/new", f"mark {marks[name]}"])]
        text = os.fsencode(with_trailer(os.fsdecode(message), ORIGINAL_ID, name))
        stream += [b"%b\ndata %d\n%b\n" % (people, len(text), text)]
        rest = [
            f"{'merge' if n else 'from'} {marks.get(p, p)}" for n, p in enumerate(parents[name])
        ]
        rest += [f'M 040000 {trees[name]} ""', *(f"D {git.quoted(p)}" for p in removed[name])]
        stream += [git.lines([*rest, "", f"get-mark {marks[name]}"])]
    how_to_import = ("--quiet", "--force", "--date-format=raw-permissive")
    ids = own.text("fast-import", *how_to_import, stdin=b"".join(stream)).split()
    return dict(zip(parents, ids, strict=True))
