"""What a subtask's `files` pick out of the job's. Each is a file, a folder or a pattern."""

import os
import posixpath
import re

from wcmatch import glob

from chordal_cluster.extraction import plain_text
from chordal_cluster.workspace import conflicts, tree
from chordal_cluster.workspace.blob_cache import JobBlobs
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.submission import JobSettings

GUIDES = ("CLAUDE.md", "AGENTS.md")
GLOB = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB


async def chosen(blobs: JobBlobs, files: Tree, wanted: list[str] | None) -> Tree:
    """With what their links lead to, and the other side of their conflicts."""
    if wanted is None or "." in wanted:
        return files
    found: Tree = {}
    while new := {
        path: file for path, file in matching(files, wanted).items() if path not in found
    }:
        found |= new
        links = {path: file.blob for path, file in new.items() if file.mode == tree.LINK}
        await blobs.fetch(links.values())
        wanted = [target_of(path, blobs.read(blob)) for path, blob in links.items()]
        wanted += [aside for path in new if (aside := path + conflicts.ASIDE) in files]
    return found


async def guide(blobs: JobBlobs, files: Tree, job_settings: JobSettings) -> tuple[str, str] | None:
    """The name and text of the project's page for agents."""
    for name in (name for name in GUIDES if name in files and not job_settings.untrusted):
        found = await chosen(blobs, files, [name])
        for file in (file for file in found.values() if file.mode != tree.LINK):
            await blobs.fetch([file.blob])
            return name, plain_text.decode(blobs.read(file.blob)) or ""
    return None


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
