"""Finds conflicts in the files themselves, so that no move, redo or later job can hide one."""

import re
from collections.abc import Mapping

from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.text import excerpt

# Unlike git's own, these do not turn up in a project's docs or tests.
LABEL = "chordal:"
ASIDE = ".chordal-conflict"
HUNK = re.compile(rf"^<{{7}} {LABEL}([^\r\n]*).*?^>{{7}} {LABEL}([^\r\n]*)", re.M | re.S)
MARKER = re.compile(rf"^(<{{7}}|>{{7}}) {LABEL}".encode(), re.M)
MOST_DESCRIBED = 10


def unresolved(
    blob_cache: BlobCache, files: Tree, changed: list[str], sides: Mapping[str, tuple[str, str]]
) -> dict[str, str]:
    """By path, an account of each among the `changed` files. `sides` are by the file put aside."""
    found = {}
    for name in changed:
        if name.endswith(ASIDE):
            path = name.partition(ASIDE)[0]
            other = "is at that path" if path in files else "has no file there"
            told = f"one side is in {name}, the other {other}."
            found[path] = f"{_heading(path, sides.get(name))}: {told}"
        elif blob_cache.holds(files[name].blob, MARKER):
            hunks = list(HUNK.finditer(blob_cache.read(files[name].blob).decode(errors="replace")))
            told = excerpt("\n".join(hunk[0] for hunk in hunks), 2000) or "A marker is left in it."
            found[name] = (
                f"{_heading(name, (hunks[0][1], hunks[0][2]) if hunks else None)}:\n{told}"
            )
    return found


def _heading(path: str, sides: tuple[str, str] | None) -> str:
    return f"Conflict in {path}" + (f', between "{sides[0]}" and "{sides[1]}"' if sides else "")


def account(conflicts: Mapping[str, str]) -> str:
    told = list(conflicts.values())
    more = [f"And {len(told) - MOST_DESCRIBED:,} more."] if told[MOST_DESCRIBED:] else []
    return "\n".join(told[:MOST_DESCRIBED] + more)
