"""Which subtasks' changes count, and in what order.

Each must be merged after all that it started from, and in the same order as it saw them there.
"""

import graphlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from chordal_cluster.store.job_details import SubtaskLinks
from chordal_cluster.store.rows import StoredSubtask
from chordal_cluster.workspace.blob_cache import JobBlobs

Subtasks = Sequence[StoredSubtask | SubtaskLinks]


class SubtaskChanges(NamedTuple):
    subtask: str
    changes: str
    """The id of their blob."""


def in_order(needs: Mapping[int, Collection[int]], late: Collection[int] = ()) -> list[int]:
    """Plan order, but each after those that it needs, and the `late` after all that can go first.

    A place depends only on a subtask's ancestors, so they have the same order in any company.
    """
    ranks: dict[int, tuple[bool, int, int]] = {}
    for number in graphlib.TopologicalSorter(needs).static_order():
        earlier = [(number in late, number, -1), *(ranks[each] for each in needs.get(number, ()))]
        delayed, last, depth = map(max, zip(*earlier, strict=True))
        ranks[number] = bool(delayed), last, depth + 1
    return sorted(needs, key=lambda number: (ranks[number], number))


async def of(
    blobs: JobBlobs, subtasks: Subtasks, redone: Collection[int] = ()
) -> list[SubtaskChanges]:
    """A redo that is done stands in for what it replaces. What was built on that moves after it.

    Leaves out the subtasks in `redone`, which are about to be, and all that was built on them.
    """
    made = {each.number: each.changes for each in subtasks if each.changes}
    if not made:
        return []
    paths: dict[int, Collection[str]] = {}
    if redone or any(each.lineage for each in subtasks):
        paths = dict(zip(made, await blobs.changes(list(made.values())), strict=True))

    order: list[int] = []
    needs: dict[int, Sequence[int]] = {}
    for _, children in itertools.groupby(subtasks, lambda each: each.round):
        new = list(children)
        needs |= {each.number: each.needs for each in new}
        replaced = {old for each in new if each.state == "done" for old in each.lineage}
        lifted = _built_on(replaced, order, subtasks, paths)
        order = [number for number in order if number not in lifted]
        late = lifted - replaced
        coming = late | {each.number for each in new if each.changes}
        order += [number for number in in_order(needs, late) if number in coming]
    lifted = _built_on(set(redone), order, subtasks, paths)
    return [SubtaskChanges(subtasks[n - 1].id, made[n]) for n in order if n not in lifted]


def _built_on(
    replaced: set[int],
    order: list[int],
    subtasks: Subtasks,
    paths: Mapping[int, Collection[str]],
) -> set[int]:
    """Those of `order` that are replaced, or depend on one, or later edited a file that it did."""
    if replaced.isdisjoint(order):
        return set()
    tainted = replaced.intersection(order)
    for number in in_order({each.number: each.needs for each in subtasks}):
        if not tainted.isdisjoint(subtasks[number - 1].needs):
            tainted.add(number)
    found = set()
    first_round: dict[str, int] = {}
    for number in order:
        own = subtasks[number - 1].round
        if number in tainted or any(first_round.get(path, own) < own for path in paths[number]):
            found.add(number)
            for path in paths[number]:
                first_round.setdefault(path, own)
    return found
