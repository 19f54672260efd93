"""Lays a plan out from left to right: by round, and within a round by dependency.

A crowded column becomes one box for each specialty, with a square for each subtask, and a long
chain is folded so that several of its steps share a column.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import groupby

from chordal.views.job_tree import SubtaskView

WIDTH, HEIGHT = 168, 46
ACROSS, DOWN, PADDING, HEADING = 44, 12, 14, 34
SQUARE = 9
MOST_BOXES, MOST_COLUMNS, FOLDED_COLUMNS = 10, 12, 4
TALLEST_GRID = 24


@dataclass(eq=False)
class Box:
    subtasks: list[SubtaskView]
    x: float = 0
    y: float = 0
    width: float = WIDTH

    @property
    def per_row(self) -> int:
        return int((self.width - 22) // SQUARE)

    @property
    def height(self) -> float:
        rows = math.ceil(len(self.subtasks) / self.per_row)
        return HEIGHT if len(self.subtasks) == 1 else HEIGHT + rows * SQUARE + 4

    def square(self, index: int) -> tuple[float, float]:
        row, column = divmod(index, self.per_row)
        return self.x + 13 + column * SQUARE, self.y + HEIGHT - 2 + row * SQUARE


@dataclass(frozen=True)
class Edge:
    path: str
    kind: str


@dataclass(frozen=True)
class Band:
    round: int
    x: float
    width: float


@dataclass
class Graph:
    boxes: list[Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    width: float = 0
    height: float = 0


def lay_out(subtasks: list[SubtaskView], critical: Collection[SubtaskView]) -> Graph:
    graph = Graph()
    box_of: dict[int, Box] = {}
    x: float = 0
    for number, members in groupby(subtasks, lambda subtask: subtask.shown.round):
        left = x
        x += PADDING
        for column in _columns(list(members)):
            boxes = _boxes(column)
            _stack(boxes, x, box_of)
            box_of |= {subtask.stored.number: box for box in boxes for subtask in box.subtasks}
            graph.boxes += boxes
            x += boxes[0].width + ACROSS
        x += PADDING - ACROSS
        graph.bands.append(Band(number, left, x - left))
        graph.width = x
        x += ACROSS - 2 * PADDING
    graph.height = max((box.y + box.height for box in graph.boxes), default=0) + PADDING
    graph.edges = _edges(subtasks, box_of, critical)
    return graph


def _columns(subtasks: list[SubtaskView]) -> list[list[SubtaskView]]:
    inside = {subtask.stored.number for subtask in subtasks}
    needs = {
        subtask.stored.number: inside.intersection(subtask.stored.needs) for subtask in subtasks
    }
    depth: dict[int, int] = {}
    for number in TopologicalSorter(needs).static_order():
        depth[number] = max((depth[need] + 1 for need in needs[number]), default=0)
    steps = max(depth.values()) + 1
    fold = 1 if steps <= MOST_COLUMNS else math.ceil(steps / FOLDED_COLUMNS)
    columns: dict[int, list[SubtaskView]] = defaultdict(list)
    for subtask in subtasks:
        columns[depth[subtask.stored.number] // fold].append(subtask)
    return [columns[place] for place in sorted(columns)]


def _boxes(column: list[SubtaskView]) -> list[Box]:
    inside = {subtask.stored.number for subtask in column}
    folded = any(inside.intersection(subtask.stored.needs) for subtask in column)
    if len(column) <= MOST_BOXES and not folded:
        return [Box([subtask]) for subtask in column]
    by_worker: dict[str, list[SubtaskView]] = defaultdict(list)
    for subtask in column:
        by_worker[subtask.queue].append(subtask)
    squares = math.ceil(max(map(len, by_worker.values())) / TALLEST_GRID)
    width = max(WIDTH, min(squares * SQUARE + 22, 4 * WIDTH))
    return [Box(group, width=width) for group in by_worker.values()]


def _stack(boxes: list[Box], x: float, box_of: dict[int, Box]) -> None:
    """Each box stands as level as it can with those it follows, which keeps edges apart."""

    def wish(box: Box) -> float:
        before = {
            box_of[n] for subtask in box.subtasks for n, _ in _sources(subtask) if n in box_of
        }
        middles = [each.y + each.height / 2 for each in before]
        return round(sum(middles) / len(middles) - box.height / 2) if middles else 0

    y: float = HEADING
    for box in sorted(boxes, key=wish):
        box.x, box.y = x, max(y, wish(box))
        y = box.y + box.height + DOWN
    # Boxes that want the same place have pushed each other down, so lift them all together.
    pushed = sum(box.y - wish(box) for box in boxes) // len(boxes)
    lift = min(pushed, min(box.y for box in boxes) - HEADING)
    for box in boxes:
        box.y -= lift


def _sources(subtask: SubtaskView) -> list[tuple[int, str]]:
    redone = [(number, "redo") for number in subtask.stored.lineage[-1:]]
    return redone + [(number, "after") for number in subtask.stored.needs]


def _edges(
    subtasks: list[SubtaskView], box_of: dict[int, Box], critical: Collection[SubtaskView]
) -> list[Edge]:
    kinds: dict[tuple[Box, Box], str] = {}
    for subtask in subtasks:
        for number, kind in _sources(subtask):
            ends = box_of[number], box_of[subtask.stored.number]
            if kind == "after" and subtask in critical and subtasks[number - 1] in critical:
                kinds[ends] = "critical"
            kinds.setdefault(ends, kind)
    return [Edge(_curve(*ends), kind) for ends, kind in kinds.items() if ends[0].x < ends[1].x]


def _curve(source: Box, target: Box) -> str:
    x1, y1 = source.x + source.width, source.y + source.height / 2
    x2, y2 = target.x, target.y + target.height / 2
    if x2 - x1 <= ACROSS:
        middle = (x1 + x2) / 2
        return f"M{x1:g} {y1:g}C{middle:g} {y1:g} {middle:g} {y2:g} {x2:g} {y2:g}"
    # It passes other columns just below its source, so as not to seem to end at their boxes.
    low, bend = source.y + source.height + DOWN / 2, ACROSS / 2
    return (
        f"M{x1:g} {y1:g}C{x1 + bend:g} {y1:g} {x1 + bend:g} {low:g} {x1 + ACROSS:g} {low:g}"
        f"H{x2 - ACROSS:g}C{x2 - bend:g} {low:g} {x2 - bend:g} {y2:g} {x2:g} {y2:g}"
    )
