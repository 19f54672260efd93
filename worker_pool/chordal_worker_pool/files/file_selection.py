"""What a subtask's `files` pick out of the job's. Each is a file, a folder or a pattern."""

import os
import posixpath
import re

from wcmatch import glob

from chordal_cluster.store.blobs import Blobs
from chordal_cluster.workspace import conflicts, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Tree

GLOB = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB


async def chosen(
    blob_cache: BlobCache, blobs: Blobs, files: Tree, wanted: list[str] | None
) -> Tree:
    """With what their links lead to, and the other side of their conflicts."""
    if wanted is None or "." in wanted:
        return files
    found: Tree = {}
    while new := {
        path: file for path, file in matching(files, wanted).items() if path not in found
    }:
        found |= new
        links = {path: file.blob for path, file in new.items() if file.mode == tree.LINK}
        await blob_cache.fetch(blobs, links.values())
        wanted = [target_of(path, blob_cache.read(blob)) for path, blob in links.items()]
        wanted += [aside for path in new if (aside := path + conflicts.ASIDE) in files]
    return found


def target_of(link: str, written: bytes) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), os.fsdecode(written)))


def matching(files: Tree, wanted: list[str]) -> Tree:
    found = {name: files[name] for name in wanted if name in files}
    if others := [name for name in wanted if name not in files]:
        folders = tuple("" if name == "." else f"{name}/" for name in others)
        patterns = [name for name in others if re.search(r"[*?\[{]", name)]
        matched = set(glob.globfilter(list(files), patterns, flags=GLOB)) if patterns else set()
        found |= {p: file for p, file in files.items() if p in matched or p.startswith(folders)}
    return found
