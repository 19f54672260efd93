"""Finds the skills among a job's files, as the user submitted them."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from chordal_cluster import event_loops
from chordal_cluster.extraction import data_files
from chordal_cluster.skills import catalog
from chordal_cluster.skills.catalog import MAIN_FILE, Catalog
from chordal_cluster.workspace import file_selection, tree
from chordal_cluster.workspace.blob_cache import KEPT_TREES, JobBlobs
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.submission import JobSettings
from chordal_schemas.text import valid_text

FOLDERS = (".claude/skills", ".agents/skills")
MOST_LINKS = 8
Read = Callable[[str], bytes]
_latest: dict[str | None, Catalog] = {}
"""By the blob that lists the files."""


async def of_job(blobs: JobBlobs, job_settings: JobSettings) -> Catalog:
    """Nothing that a `user` has uploaded is obeyed."""
    if (found := _latest.get(listing := job_settings.trusted_origin)) is None:
        files = await blobs.tree(listing)
        if not any(path.startswith((".claude", ".agents")) for path in files):
            files = {}
        await blobs.fetch(file.blob for file in files.values() if file.mode == tree.LINK)
        folders = _folders(files, blobs.read)
        await blobs.fetch(each[MAIN_FILE].blob for each in folders.values() if MAIN_FILE in each)
        found = await event_loops.in_thread(_read, folders, blobs.read) if folders else Catalog()
        _latest[listing] = found
        while len(_latest) > KEPT_TREES:
            del _latest[next(iter(_latest))]
    return found


def of_files(files: Tree, read: Read) -> Catalog:
    return _read(_folders(files, read), read)


def _read(folders: dict[str, Tree], read: Read) -> Catalog:
    def text(folder: str) -> str:
        name, content = valid_text(f"{folder}/{MAIN_FILE}"), read(folders[folder][MAIN_FILE].blob)
        return data_files.as_text(name, content, catalog.MOST_BYTES)

    found = Catalog()
    for folder, files in folders.items():
        if MAIN_FILE in files:
            found.read(folder, partial(text, folder), files)
        else:
            near = (name for name in files if name.upper() == MAIN_FILE.upper())
            found.warnings += (catalog.misnamed(f"{folder}/{name}") for name in near)
    return found


def _folders(files: Tree, read: Read) -> dict[str, Tree]:
    found = defaultdict[str, Tree](dict)
    for top in FOLDERS:
        for path, file in sorted(_followed(files, top, read).items()):
            name, _, inner = path.partition("/")
            if inner and not name.startswith("."):
                found[f"{top}/{name}"][inner] = file
    return found


def _followed(files: Tree, folder: str, read: Read) -> Tree:
    """The folder's files, with links followed: one folder of skills often leads to the other."""
    links = {path: file.blob for path, file in files.items() if file.mode == tree.LINK}
    found: Tree = {}
    waiting, seen = [("", folder, 0)], 0
    for name, path, hops in waiting:
        above = sorted(links.keys() & {path, *tree.folders([path])})
        if hops > MOST_LINKS or (seen := seen + 1) > catalog.MOST_SKILLS * MOST_LINKS:
            continue
        if above:
            target = file_selection.target_of(above[0], read(links[above[0]]))
            waiting.append((name, target + path.removeprefix(above[0]), hops + 1))
        elif path in files:
            found[name] = files[path]
        else:
            prefix = f"{path}/"
            for inner in (each for each in files if each.startswith(prefix)):
                own = f"{name}/{inner.removeprefix(prefix)}".removeprefix("/")
                if inner in links:
                    waiting.append((own, inner, hops))
                else:
                    found[own] = files[inner]
    return found
