"""Turns a plan as it was written into the subtasks that run: fills in `each` and `$goal`."""

import functools
import graphlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from chordal_cluster.models.replies import loose_json
from chordal_cluster.store.rows import StoredSubtask
from chordal_cluster.workspace import file_selection
from chordal_cluster.workspace.tree import Tree
from chordal_schemas import plan, size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.job import Subtask
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.text import clip, listed, suggestion
from chordal_supervisor.files import outline
from chordal_supervisor.history import History

GOAL = re.compile(r"\$goal\b")
ITEM_NUMBER = re.compile(r"[1-9][0-9]*")
MOST_LINKS = 1_000_000


@dataclass(frozen=True)
class Item:
    suffix: str
    key: str
    value: Any
    files: list[str] | None = None
    replaces: StoredSubtask | None = None


def _is_pattern(subtask: PlannedSubtask) -> bool:
    return (subtask.each or "").startswith("$files/")


@dataclass(frozen=True)
class Expansion:
    history: History
    """With its subtasks' inputs, if the plan redoes items."""
    files: Tree
    empty_list: bool
    empty_pattern: bool
    """Whether each of these may stand for no items."""

    def of(self, written: Sequence[PlannedSubtask]) -> list[PlannedSubtask]:
        written = [*written, *self._skipped_stages(written)]
        items: dict[str, list[Item]] = {}
        for each in self._with_items(written):
            items[each.id] = self._items(each, items)
        groups = {name: [f"{name}-{item.suffix}" for item in each] for name, each in items.items()}
        groups |= {name: list(ids) for name, ids in self.history.earlier.groups.items()}
        self._check_size(written, {name: [i.value for i in each] for name, each in items.items()})
        planned = [made for each in written for made in self._made(each, items, groups)]
        if groups:
            plan.check_links(planned, self.history.workers, self.history.earlier)
        return planned

    def check(self, written: Sequence[PlannedSubtask], with_files: bool) -> None:
        """Raises as `of` would for a first round, without making the subtasks."""
        values: dict[str, list[Any]] = {}
        count = 0
        for each in self._with_items(written):
            if each.each in values:
                values[each.id] = values[each.each]
            else:
                values[each.id] = self._values(each) if with_files or not _is_pattern(each) else []
            self._check_count(count := count + len(values[each.id]))
        self._check_size(written, values)
        for each in written:
            group, _, number = each.id.rpartition("-")
            is_an_item = ITEM_NUMBER.fullmatch(number) and int(number) <= len(values.get(group, ()))
            if is_an_item and each.id not in values:
                raise InputError(f'Subtask "{each.id}" has the id of an item of "{group}".')

    def _with_items(self, written: Sequence[PlannedSubtask]) -> list[PlannedSubtask]:
        """Each comes after the one whose items it takes."""
        by_id = {each.id: each for each in written}
        sources = {each.id: [each.each] if each.each in by_id else [] for each in written}
        ordered = (by_id[n] for n in graphlib.TopologicalSorter(sources).static_order() if n)
        return [each for each in ordered if each.each or each.redo in self.history.earlier.groups]

    def _items(self, subtask: PlannedSubtask, known: Mapping[str, list[Item]]) -> list[Item]:
        if subtask.redo and subtask.redo in self.history.earlier.groups:
            return self._to_redo(subtask.redo)
        source = subtask.each or ""
        if source in known:
            return [Item(item.suffix, item.key, item.value, item.files) for item in known[source]]
        self._check_count(len(values := self._values(subtask)))
        return [
            Item(str(n), f"{subtask.id}-{n}", value, [value] if _is_pattern(subtask) else None)
            for n, value in enumerate(values, 1)
        ]

    def _values(self, subtask: PlannedSubtask) -> list[Any]:
        source, is_pattern = subtask.each or "", _is_pattern(subtask)
        values = self._paths(source) if is_pattern else self._list(source)
        if not values and not (self.empty_pattern if is_pattern else self.empty_list):
            there = f" The workspace has:\n{outline.of(self.files, source, 40)}"
            found = f"matches no file.{there}" if is_pattern else "is an empty list."
            raise InputError(f'Subtask "{subtask.id}": {clip(source, 200)} {found}')
        return values

    @functools.cached_property
    def _input(self) -> Any:
        return loose_json.unwrap(self.history.job.submission.input)

    def _paths(self, source: str) -> list[Any]:
        pattern = source.removeprefix("$files/").removeprefix("./").rstrip("/")
        try:
            found = file_selection.matching(self.files, [pattern or "."])
        except Exception as error:  # wcmatch's errors have no common base.
            raise InputError(f"The pattern {clip(pattern, 200)} cannot be used: {error}") from None
        return sorted(found)

    def _list(self, source: str) -> list[Any]:
        root, *steps = source.split("/")
        value = self._result(steps.pop(0)) if root == "$results" else self._input
        try:
            for step in steps:
                value = loose_json.unwrap(value)
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):
            has = f" At that point it has: {listed(value)}." if isinstance(value, dict) else ""
            raise InputError(f"There is no {clip(source, 200)}.{has}") from None
        if not isinstance(value := loose_json.unwrap(value), list):
            has = f" It has: {listed(value)}." if isinstance(value, dict) else ""
            raise InputError(f"`each` needs a list, and {clip(source, 200)} is not one.{has}")
        return value

    def _result(self, name: str) -> Any:
        history = self.history
        if name in history.earlier.groups:
            return [each.shown.output for each in history.items(name) if each.shown.state == "done"]
        if name not in history.by_id:
            hint = suggestion(name, history.by_id) if history.by_id else ""
            raise InputError(
                f"$results/{name} is in no earlier round. Run it first, and use `each` in the "
                f"next round. {hint}"
            )
        if (shown := history.latest(name).shown).state != "done":
            raise InputError(f"$results/{name} is {shown.state}, and has no output.")
        return shown.output

    def _to_redo(self, group: str) -> list[Item]:
        """Those that did not finish or, if all did, every one."""
        every, items = self.history.items(group), []
        for each in [each for each in every if each.shown.state != "done"] or every:
            suffix, key = each.shown.id.rpartition("-")[2], each.shown.item or each.shown.id
            value, files = each.planned.get("input"), each.planned.get("files")
            items.append(Item(suffix, key, value, files, each))
        return items

    def _skipped_stages(self, written: Sequence[PlannedSubtask]) -> list[PlannedSubtask]:
        """A redo of failed items also runs their later stages, which were skipped."""
        history, groups = self.history, self.history.earlier.groups
        redone = {
            item.replaces.shown.id: each.id
            for each in written
            if each.redo and each.redo in groups
            for item in self._to_redo(each.redo)
            if item.replaces
        }

        def redo_before(subtask: Subtask) -> str | None:
            needed = (history.latest(name).shown.id for name in subtask.after)
            return next((redone[name] for name in needed if name in redone), None)

        stages = []
        for name in groups if redone else ():
            left = [each for each in history.items(name) if each.shown.state != "done"]
            skipped = [e.shown for e in left if e.shown.state == "skipped"]
            causes = [redo_before(each) for each in skipped if each.id not in redone]
            if left and len(causes) == len(left) and all(causes):
                worker = left[0].shown.worker
                stage = PlannedSubtask(id=f"{causes[0]}-{name}", worker=worker, redo=name)
                redone |= {each.shown.id: stage.id for each in left}
                stages.append(stage)
        return stages

    def _check_count(self, count: int) -> None:
        if count > (room := self.history.job.room):
            raise InputError(
                f"With its `each`, the plan has {count:,} subtasks, but the `subtasks` limit "
                f"leaves room for {room:,}. Plan fewer, or raise that limit."
            )

    def _check_size(
        self, written: Sequence[PlannedSubtask], values: Mapping[str, Sequence[Any]]
    ) -> None:
        groups = {**values, **self.history.earlier.groups}
        goal = len(self.history.job.submission.goal.encode())
        count = size = links = 0
        for each in written:
            copies = len(values.get(each.id, "1"))
            own = len(each.model_dump_json(exclude={"input"}, exclude_defaults=True))
            count += copies
            size += copies * (own + goal * len(GOAL.findall(each.instruction)))
            links += copies * sum(
                len(groups.get(a, "1")) for a in each.after if a not in (each.each, each.redo)
            )
            self._check_count(count)
            size += len(to_json(values.get(each.id, ())))
            if size > size_limits.PLAN_BYTES:
                raise size_limits.too_large("The plan, once filled in,", size_limits.PLAN_BYTES)
        if links > MOST_LINKS:
            raise InputError(
                f"The plan's items wait for {links:,} others in all, and the limit is "
                f"{MOST_LINKS:,}. "
                "To have each item wait only for its own, name the earlier subtask in `each`."
            )

    def _made(
        self, subtask: PlannedSubtask, items: dict[str, list[Item]], groups: dict[str, list[str]]
    ) -> list[PlannedSubtask]:
        paired = (subtask.each, subtask.redo) if subtask.id in items else ()
        unpaired = (name for name in subtask.after if name not in paired)
        after = [each for name in unpaired for each in groups.get(name, [name])]
        instruction = GOAL.sub(lambda _: self.history.job.submission.goal, subtask.instruction)
        shared = {"instruction": instruction, "after": after, "each": None}
        filled = subtask.model_copy(update=shared)
        if subtask.id not in items:
            return [filled]
        made = []
        for item in items[subtask.id]:
            own: dict[str, Any] = {"id": f"{subtask.id}-{item.suffix}", "input": item.value}
            own |= {"group": subtask.id, "item": item.key, "files": subtask.files}
            if item.files:
                own["files"] = list(dict.fromkeys([*item.files, *(subtask.files or ())]))
            if item.replaces:
                old = item.replaces.shown
                keeps_edits = [old.id] if subtask.redo in subtask.after else []
                own["redo"] = old.id
                own["after"] = [*dict.fromkeys([*old.after, *keeps_edits, *after])]
                own["instruction"] = instruction or old.instruction
                own["criteria"] = subtask.criteria or old.criteria
            elif subtask.each in items:
                own["after"] = [f"{subtask.each}-{item.suffix}", *after]
            made.append(filled.model_copy(update=own))
        return made
