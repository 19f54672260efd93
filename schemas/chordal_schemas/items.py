"""Sums up the many subtasks that an `each` makes."""

import re
from collections import Counter
from collections.abc import Iterable

from chordal_schemas.job import Group, Subtask
from chordal_schemas.text import clip, counted, listed

LISTED_ONE_BY_ONE = 8
MOST_CAUSES = 6
PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*[\d/]\S*""")


def large_groups(subtasks: Iterable[Subtask]) -> dict[str, list[Subtask]]:
    groups: dict[str, list[Subtask]] = {}
    for each in subtasks:
        if each.group:
            groups.setdefault(each.group, []).append(each)
    return {name: items for name, items in groups.items() if len(items) > LISTED_ONE_BY_ONE}


def groups(subtasks: Iterable[Subtask]) -> list[Group]:
    """A redo must come after what it redoes."""
    first: dict[str, Subtask] = {}
    latest: dict[str, dict[str, Subtask]] = {}
    for each in subtasks:
        original = first[each.id] = first.get(each.redo or "", each)
        if original.group:
            latest.setdefault(original.group, {})[original.id] = each
    return [_group(name, [*members.values()]) for name, members in latest.items()]


def _group(name: str, members: list[Subtask]) -> Group:
    states = Counter(each.state for each in members)
    failed = states["failed"] + states["skipped"] + states["cancelled"]
    worker = members[0].worker
    return Group(id=name, worker=worker, items=len(members), done=states["done"], failed=failed)


def account(group: Group) -> str:
    read = f'Read {group.done:,} of {counted(group.items, "item")} in "{clip(group.id, 80)}"'
    return f"{read}; {group.failed:,} failed." if group.failed else f"{read}."


def counts(items: list[Subtask]) -> str:
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(s.state for s in items).items())
    return f"{counted(len(items), 'item')}: {states}"


def causes(items: list[Subtask]) -> list[str]:
    """Errors that differ only in names and numbers have one cause. The commonest come first."""
    alike: dict[str, list[Subtask]] = {}
    for each in items:
        if each.error and each.state != "done":
            alike.setdefault(PARTICULARS.sub("", each.error[:300]), []).append(each)
    ranked = sorted(alike.values(), key=len, reverse=True)
    lines = [
        f"{len(same):,} {same[0].state} ({listed((clip(s.id, 60) for s in same), 5)}), "
        f"such as: {clip(same[0].error or '', 300)}"
        for same in ranked[:MOST_CAUSES]
    ]
    rest = sum(map(len, ranked[MOST_CAUSES:]))
    return lines + ([f"{rest:,} more, for other causes."] if rest else [])
