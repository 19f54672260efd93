"""Finds the files in a history that no agent may see."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from chordal.files.git.user_repository import UserRepository
from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git
from chordal_cluster.workspace.git import Git
from chordal_schemas.size_limits import MB

RENAME = re.compile(r"R\d+\0([^\0]*)\0([^\0]*)\0")
Difference = dict[str, str | None]
"""By path, git's id of the new content."""


@dataclass(frozen=True)
class PrivateFiles:
    paths: set[str]
    contents: set[str]
    """Under any path."""


def find(
    own: Git,
    repository: UserRepository,
    differences: Mapping[str, Difference],
    given: Mapping[str, str],
    left_out: Collection[str],
) -> PrivateFiles:
    """`differences` are by the two trees that they lie between. What is `given` is no secret."""
    folder, object_format = repository.here.folder, repository.object_format
    versions = {(path, new) for each in differences.values() for path, new in each.items() if new}
    former = {path for path, _ in versions} - given.keys()
    paths = set(filter(credential_files.in_path, former))
    # It was committed once, and the user has since told git to ignore it.
    on_disk = (p for p in former if (folder / p).is_file() and (folder / p).resolve() == folder / p)
    paths |= git.ignored_by(repository.here, on_disk)
    harmless = {*given.values(), git.blob_id(b"", object_format)}
    contents = {git.blob_id(each, object_format) for each in _on_disk(repository, left_out)}
    contents -= harmless
    names, followed = set(paths), set[str]()
    while (
        new := (names | {p for p, each in versions if p in former and each in contents}) - followed
    ):
        followed |= new
        contents |= {each for path, each in versions if path in new} - harmless
        names |= _renamed(
            own, [pair for pair, each in differences.items() if new & each.keys()], new
        )
    return PrivateFiles(paths, contents)


def _renamed(own: Git, pairs: Collection[str], paths: Collection[str]) -> set[str]:
    """The other names of `paths`. A .env that became .env.example often kept its values."""
    how = ("-r", "-z", "--find-renames=30%", "--diff-filter=R", "--name-status")
    said = own.text("diff-tree", "--stdin", *how, stdin=git.lines(pairs))
    return {
        name for both in RENAME.findall(said) if any(map(paths.__contains__, both)) for name in both
    }


def _on_disk(repository: UserRepository, left_out: Collection[str]) -> list[bytes]:
    """The credential files anywhere in the repository, ignored or not."""
    here = repository.here
    listed = here.fields("ls-files", "-z", "--cached", "--others", "--directory", "--", ":/")
    names = [*left_out, *filter(credential_files.in_path, listed)]
    files = (here.folder / name for name in names if os.access(here.folder / name, os.R_OK))
    return [each.read_bytes() for each in files if each.is_file() and each.stat().st_size < MB]
