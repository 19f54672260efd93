"""Merges several versions of one file at once, so that a conflict shows each side once.

git merges two at a time, and would nest one conflict's markers inside the next.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from chordal_cluster.workspace import git
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.conflicts import LABEL

HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class Edit(NamedTuple):
    """Replaces the lines of the base from `start` up to `end`."""

    start: int
    end: int
    side: int
    lines: list[bytes]


def merge(blob_cache: BlobCache, base: str, sides: Sequence[tuple[str, str]]) -> bytes:
    """`sides` are each author with the blob of their version."""
    old = LINE.findall(blob_cache.read(base))
    edits = sorted(
        e for n, (_, blob) in enumerate(sides) for e in _edits(blob_cache, base, blob, n)
    )
    merged: list[bytes] = []
    done = 0
    while edits:
        start, end, count = edits[0].start, edits[0].end, 1
        while count < len(edits) and edits[count].start <= end:
            end, count = max(end, edits[count].end), count + 1
        touching, edits = edits[:count], edits[count:]
        versions: dict[bytes, list[str]] = {}
        for side in sorted({each.side for each in touching}):
            text = _applied(old, start, end, [each for each in touching if each.side == side])
            versions.setdefault(text, []).append(sides[side][0])
        merged += [*old[done:start], _marked(versions)]
        done = end
    return b"".join([*merged, *old[done:]])


def _edits(blob_cache: BlobCache, base: str, blob: str, side: int) -> list[Edit]:
    new = LINE.findall(blob_cache.read(blob))
    paths = str(blob_cache.path(base)), str(blob_cache.path(blob))
    with git.no_repository(blob_cache.scratch) as plain:
        ran = plain.run("diff", "--no-index", "--text", "-U0", *paths)
    edits = []
    for hunk in HUNK.findall(ran.stdout):
        at, removed, to, added = (int(number or 1) for number in hunk)
        start = at - 1 if removed else at
        edits.append(Edit(start, start + removed, side, new[to - 1 : to - 1 + added]))
    return edits


def _applied(old: list[bytes], start: int, end: int, edits: list[Edit]) -> bytes:
    lines = []
    for each in edits:
        lines += [*old[start : each.start], *each.lines]
        start = each.end
    return b"".join([*lines, *old[start:end]])


def _marked(versions: dict[bytes, list[str]]) -> bytes:
    if len(versions) == 1:
        return next(iter(versions))
    newline = b"\r\n" if any(b"\r\n" in text for text in versions) else b"\n"
    labels = [f"{LABEL}{', '.join(authors)}".encode() for authors in versions.values()]
    markers = [b"<<<<<<< " + labels[0], *(b"======= " + each for each in labels[1:-1]), b"======="]
    texts = (text + newline if text[-1:] not in (b"", b"\n") else text for text in versions)
    hunk = b"".join(marker + newline + text for marker, text in zip(markers, texts, strict=True))
    return hunk + b">>>>>>> " + labels[-1] + newline
