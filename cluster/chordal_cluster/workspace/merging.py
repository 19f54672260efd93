"""Applies subtasks' changes to a tree, one after another. A conflict keeps both sides."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chordal_cluster import loops
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.rows import StoredJob, StoredSubtask
from chordal_cluster.workspace import three_way, tree
from chordal_cluster.workspace.shelf import Shelf
from chordal_cluster.workspace.tree import Changes, File, Tree
from chordal_schemas.text import clip, excerpt

HUNK = re.compile(r"^<{7} .*?^>{7} [^\r\n]*", re.MULTILINE | re.DOTALL)
MOST_DESCRIBED = 10


class Layer(NamedTuple):
    subtask: str
    changes: str
    """The id of their blob."""


@dataclass(frozen=True)
class Conflict:
    path: str
    ours: str
    theirs: str
    aside: str | None = None
    """Where one side was put, if markers could not hold both."""


@dataclass(frozen=True)
class Merged:
    files: Tree
    conflicts: dict[str, str]
    """By path, an account of each that stands, with both sides."""

    def account(self) -> str:
        told = list(self.conflicts.values())
        more = [f"And {len(told) - MOST_DESCRIBED:,} more."] if told[MOST_DESCRIBED:] else []
        return "\n".join(told[:MOST_DESCRIBED] + more)


def in_order(needs: Mapping[int, Iterable[int]]) -> list[int]:
    """Plan order, except that each comes after those that it needs."""
    order: list[int] = []
    seen = set()
    waiting = [(number, False) for number in sorted(needs, reverse=True)]
    while waiting:
        number, ready = waiting.pop()
        if ready:
            order.append(number)
        elif number in needs and number not in seen:
            seen.add(number)
            waiting.append((number, True))
            waiting += [(each, False) for each in sorted(needs[number], reverse=True)]
    return order


def layers_of(subtasks: Sequence[StoredSubtask], redone: Iterable[int] = ()) -> list[Layer]:
    """The changes that count: a redo's stand in for those of what it replaces.

    Leaves out the subtasks in `redone`, which are about to be, and all that was built on them.
    """
    latest = {old: each.number for each in subtasks for old in each.lineage}
    current = {each.number: each for each in subtasks if each.number not in latest}
    needs = {n: [latest.get(need, need) for need in each.needs] for n, each in current.items()}
    dropped, layers = set(redone), []
    for number in in_order(needs):
        if not dropped.isdisjoint([number, *needs[number]]):
            dropped.add(number)
        elif changes := current[number].changes:
            layers.append(Layer(current[number].shown.id, changes))
    return layers


async def of_job(shelf: Shelf, blobs: Blobs, job: StoredJob) -> Merged:
    given = await shelf.tree(blobs, job.setting.workspace)
    return await merge(shelf, blobs, given, layers_of(job.subtasks))


async def merge(shelf: Shelf, blobs: Blobs, files: Tree, layers: Sequence[Layer]) -> Merged:
    if not layers:
        return Merged(files, {})
    every = await shelf.changes(blobs, [layer.changes for layer in layers])
    touched = {files[path].blob for changes in every for path in changes if path in files}
    await shelf.fetch(blobs, touched.union(*map(tree.blobs_in, every)))

    def fold() -> Merged:
        merger = _Merger(shelf, files)
        for layer, changes in zip(layers, every, strict=True):
            merger.apply(clip(layer.subtask, 80), changes)
        return merger.result()

    return await loops.in_thread(fold)


class _Merger:
    def __init__(self, shelf: Shelf, files: Tree) -> None:
        self._shelf = shelf
        self._files = dict(files)
        self._last: dict[str, tuple[str, Changes]] = {}
        """Who last changed each path, and all that they changed."""
        self._conflicts: list[Conflict] = []

    def apply(self, name: str, changes: Changes) -> None:
        clashing = []
        for path, (old, new) in changes.items():
            if self._files.get(path) in (old, new):
                self._set(path, new)
            else:
                clashing.append(path)
        for path in clashing:
            if not self._follow_rename(name, changes, path):
                self._reconcile(name, path, *changes[path])
        self._last |= dict.fromkeys(changes, (name, changes))
        self._clear_folders(name, [path for path, (old, _) in changes.items() if old is None])

    def _set(self, path: str, file: File | None) -> None:
        if file:
            self._files[path] = file
        else:
            self._files.pop(path, None)

    def _author(self, path: str) -> str:
        return self._last[path][0] if path in self._last else "the job's files"

    def _follow_rename(self, name: str, changes: Changes, path: str) -> bool:
        """If one side moved the file that the other edited, make the edit at its new place."""
        (old, new), ours = changes[path], self._files.get(path)
        if old is None or (ours and new):
            return False
        mover = changes if ours else self._last.get(path, ("", {}))[1]
        target = three_way.renames(self._shelf, mover).get(path) if mover else None
        if target not in self._files:
            return False
        assert target
        if ours:
            new = self._files[target]
            self._files[target] = self._files.pop(path)
            self._last[target] = self._last.get(path, (name, changes))
        self._reconcile(name, target, old, new)
        return True

    def _reconcile(self, name: str, path: str, old: File | None, new: File | None) -> None:
        ours, author = self._files.get(path), self._author(path)
        merged = ours and new and three_way.merge(self._shelf, old, ours, new, (author, name))
        if merged:
            self._files[path], clean = merged
            self._conflicts += [] if clean else [Conflict(path, author, name)]
        elif ours != new:
            self._put_aside(path, new or self._files.pop(path), author, name)

    def _clear_folders(self, name: str, added: list[str]) -> None:
        """One side's file may stand where the other's folder does."""
        if not added:
            return
        folders = {os.path.dirname(path) for path in self._files}
        for folder in list(folders):
            while (folder := os.path.dirname(folder)) not in folders:
                folders.add(folder)
        for path in sorted(folders & self._files.keys()):
            inside = next(each for each in self._files if each.startswith(f"{path}/"))
            other = self._author(inside if path in added else path)
            self._put_aside(path, self._files.pop(path), other, name)

    def _put_aside(self, path: str, file: File, ours: str, theirs: str) -> None:
        aside = f"{path}.conflict"
        while aside in self._files:
            aside += "_"
        self._files[aside] = file
        self._conflicts.append(Conflict(path, ours, theirs, aside))

    def result(self) -> Merged:
        """A conflict stands until a later subtask removes its markers, or the file put aside."""
        standing = {}
        for each in self._conflicts:
            heading = f'Conflict in {each.path}, between "{each.ours}" and "{each.theirs}"'
            if each.aside in self._files:
                other = "is at that path" if each.path in self._files else "has no file there"
                standing[each.path] = f"{heading}: one side is in {each.aside}, the other {other}."
            elif not each.aside and each.path in self._files:
                text = self._shelf.read(self._files[each.path].blob).decode(errors="replace")
                if f">>>>>>> {each.theirs}" in text:
                    hunks = excerpt("\n".join(HUNK.findall(text)), 2000)
                    standing[each.path] = f"{heading}:\n{hunks}"
        return Merged(self._files, standing)
