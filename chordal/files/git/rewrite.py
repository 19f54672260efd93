"""Takes out of a history what the workspace leaves out: credentials, and all outside its folder."""

import graphlib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from chordal.files.git.user_repository import UserRepository
from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git
from chordal_cluster.workspace.git import Git
from chordal_schemas.size_limits import MB

# What `diff-tree --stdin -z` prints: the two trees, and then each file that differs.
DIFFERENCE = re.compile(r"(\w+ \w+)\n|:\d+ \d+ \w+ (\w+) (\w)\0([^\0]*)\0")
Difference = dict[str, str | None]
"""By path, git's id of the new content."""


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
    paths, contents = _private(repository, differences.values(), given, left_out)

    removed: dict[str, set[str]] = {}
    rewritten: dict[str, None] = {}
    for name in graphlib.TopologicalSorter(parents).static_order():
        difference, rest = differences.get(pairs[name], {}), parents[name]
        removed[name] = (removed[rest[0]] if rest else set()) - difference.keys()
        removed[name] |= {
            p for p, new in difference.items() if new and (p in paths or new in contents)
        }
        if repository.prefix or removed[name] or not rewritten.keys().isdisjoint(rest):
            rewritten[name] = None
    new = (
        _write(own, {name: parents[name] for name in rewritten}, trees, removed)
        if rewritten
        else {}
    )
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


def _private(
    repository: UserRepository,
    differences: Collection[Difference],
    given: Mapping[str, str],
    left_out: Collection[str],
) -> tuple[set[str], set[str]]:
    """Paths, and contents under any path. What the job has anyway is no secret."""
    folder, object_format = repository.here.folder, repository.object_format
    versions = {(path, new) for each in differences for path, new in each.items() if new}
    former = {path for path, _ in versions} - given.keys()
    paths = set(filter(credential_files.in_path, former))
    # It was committed once, and the user has since told git to ignore it.
    on_disk = (p for p in former if (folder / p).is_file() and (folder / p).resolve() == folder / p)
    paths |= git.ignored_by(repository.here, on_disk)
    contents = {content for path, content in versions if path in paths}
    contents |= {git.blob_id(each, object_format) for each in _contents(folder, left_out)}
    contents -= {*given.values(), git.blob_id(b"", object_format)}
    # A file that was renamed to or from one of them has other versions too.
    return paths | (former & {path for path, content in versions if content in contents}), contents


def _contents(folder: Path, left_out: Collection[str]) -> list[bytes]:
    """Git lists no ignored file, so those at the top are looked for too."""
    tops = [*left_out, *filter(credential_files.is_credential, os.listdir(folder))]
    files = (folder / name for name in tops if os.access(folder / name, os.R_OK))
    return [each.read_bytes() for each in files if each.is_file() and each.stat().st_size < MB]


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
        stream += [b"%b\ndata %d\n%b\n" % (people, len(message), message)]
        rest = [
            f"{'merge' if n else 'from'} {marks.get(p, p)}" for n, p in enumerate(parents[name])
        ]
        rest += [f'M 040000 {trees[name]} ""', *(f"D {git.quoted(p)}" for p in removed[name])]
        stream += [git.lines([*rest, "", f"get-mark {marks[name]}"])]
    how_to_import = ("--quiet", "--force", "--date-format=raw-permissive")
    ids = own.text("fast-import", *how_to_import, stdin=b"".join(stream)).split()
    return dict(zip(parents, ids, strict=True))
