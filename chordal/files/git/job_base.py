"""Works out how a job's files stand to the commit that it starts from."""

import dataclasses
import tempfile
from collections.abc import Collection
from pathlib import Path

from chordal.files.git import history
from chordal.files.git.user_repository import SUBMODULE, Entry, UserRepository
from chordal_cluster.repository import base
from chordal_cluster.repository.base import Base, History
from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.text import counted, listed

NO_HISTORY = "Agents see no git history, since its last commit is too large or is incomplete."


def of(
    repository: UserRepository, commit: str, files: Snapshot, folder: Path, with_history: bool
) -> tuple[Base | None, list[str]]:
    """With warnings. `folder` holds `files`: the work tree's, or a checkout of the commit."""
    if not (entries := repository.entries(commit)) and repository.prefix:
        return None, []  # The folder only happens to be below a repository.
    is_work_tree = folder == repository.here.folder
    changed = repository.changed() if is_work_tree else set()
    gone = {path for path in changed & entries.keys() - files.tree.keys() if _is_gone(folder, path)}
    new = files.tree.keys() - entries.keys()
    submodules = {path for path, entry in entries.items() if entry.mode == SUBMODULE} - gone
    nested = {each for each in tree.folders(new) if (folder / each / ".git").exists()} - submodules
    nested -= tree.folders(entries)
    others = tuple(f"{each}/" for each in (*submodules, *nested))
    own = {path for path in new | (changed & files.tree.keys()) if not path.startswith(others)}
    found, warnings = None, _not_taken(repository, changed & submodules) if is_work_tree else []
    if with_history:
        clean = {p: entry for p, entry in entries.items() if p in files.tree and p not in own}
        if (found := _history(repository, commit, files, folder, entries, clean)) is None:
            warnings.append(NO_HISTORY)
        elif found.shallow:
            kept = counted(found.length, "commit")
            warnings.append(f"Agents see only the last {kept} of git's history.")
    listing, uncommitted = files.add(tree.encode(files.tree)), sorted(own | gone)
    about = uncommitted, sorted(nested), repository.jobs_in(commit), found
    return Base(listing, commit, repository.prefix, *about), warnings


def _not_taken(repository: UserRepository, submodules: Collection[str]) -> list[str]:
    """Warnings of the user's unfinished work that is more than files."""
    found = []
    if repository.commit("MERGE_HEAD"):
        found.append("A git merge is unfinished here. The job has its files, but not the merge.")
    if submodules:
        moved = listed(sorted(submodules))
        found.append(f"A branch will lack your uncommitted move of these submodules: {moved}.")
    return found


def _is_gone(folder: Path, path: str) -> bool:
    """Deleted, or no longer tracked, as opposed to left out of the job."""
    if credential_files.in_path(path):
        return False
    file = folder / path
    is_there = (
        file.is_symlink() or (file / ".git").exists()
    ) and file.parent.resolve() == file.parent
    return not is_there


def _history(
    repository: UserRepository,
    commit: str,
    files: Snapshot,
    folder: Path,
    entries: dict[str, Entry],
    clean: dict[str, Entry],
) -> History | None:
    ids, doubtful, relinked = {}, list[str](), list[str]()
    for path, file in files.tree.items():
        content = files.contents[file.blob]()
        ids[path] = git.blob_id(content, repository.object_format)
        if path in clean and (ids[path] != clean[path].id or b"\r\n" in content):
            (relinked if file.mode == tree.LINK else doubtful).append(path)
    said = repository.here.ask("config", "-z", "--get-regexp", f"^({'|'.join(base.SETTINGS)})$")
    pairs = (each.partition("\n") for each in (said or "").split("\0")[:-1])
    settings = {name: value if has_value else "true" for name, has_value, value in pairs}
    if (packed := history.pack(repository, commit, ids, entries, files)) is None:
        return None
    converted = _ids_in_sandbox(repository, folder, doubtful, settings)
    stored_as = {path: clean[path].id for path in converted if converted[path] != clean[path].id}
    return dataclasses.replace(packed, settings=settings, stored_as=stored_as, relinked=relinked)


def _ids_in_sandbox(
    repository: UserRepository, folder: Path, paths: Collection[str], settings: dict[str, str]
) -> dict[str, str]:
    """What a git with none of the user's filters makes of these files."""
    if not paths:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        options = [*git.create(Path(scratch), repository.object_format).options, "--work-tree=."]
        options += [word for each in settings.items() for word in ("-c", "=".join(each))]
        named = git.lines(map(git.quoted, paths))
        found = git.Git(folder, options).text("hash-object", "--stdin-paths", stdin=named)
    return dict(zip(paths, found.split(), strict=True))
