"""What is drawn on a page besides its text: pictures, charts, and lines that strike text out."""

import bisect
import ctypes
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from chordal_cluster.extraction.formats.pdf import spans
from chordal_cluster.extraction.formats.pdf.spans import Character

SMALLEST = 20
"""Points on each side. Anything smaller is a bullet or a rule."""
MOST_PATHS = 20_000


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def turned(self, angle: int) -> "Box":
        return Box(*spans.turned(self, angle)) if angle else self


@dataclass
class Drawings:
    pictures: list[Box] = field(default_factory=list)
    lines: list[Box] = field(default_factory=list)
    filled: dict[int, Box] = field(default_factory=dict)
    """Opaque rectangles, by their place in the order of drawing."""
    coloured: list[Box] = field(default_factory=list)
    """Those of them that are not white, or nearly so."""
    shapes: list[tuple[Box, int]] = field(default_factory=list)
    """Other paths, each with the number of its pieces."""
    order: dict[int, int] = field(default_factory=dict)
    """The place of each text object, by its address."""
    paths: int = 0


def on(page: Any) -> Drawings:
    found = Drawings()
    count = pdfium.FPDFPage_CountObjects(page)
    objects = (pdfium.FPDFPage_GetObject(page, i) for i in range(count))
    sides, mode, stroke = [ctypes.c_float() for _ in range(4)], ctypes.c_int(), ctypes.c_int()
    for place, (each, kind, matrix) in enumerate(_flattened(objects, pypdfium2.PdfMatrix())):
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            found.order[spans.address(each)] = place
            continue
        found.paths += kind == pdfium.FPDF_PAGEOBJ_PATH
        if found.paths > MOST_PATHS or not pdfium.FPDFPageObj_GetBounds(each, *sides):
            continue
        box = Box(*matrix.on_rect(*(side.value for side in sides)))
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            found.pictures.append(box)
        elif kind == pdfium.FPDF_PAGEOBJ_PATH:
            pdfium.FPDFPath_GetDrawMode(each, mode, stroke)
            pieces = pdfium.FPDFPath_CountSegments(each)
            if min(box.width, box.height) <= 3.1:
                found.lines.append(box)
            elif pieces > 5 or not _is_rectangle(each, pieces):
                found.shapes.append((box, pieces))
            else:
                found.lines += [
                    box._replace(right=box.left),
                    box._replace(left=box.right),
                ] * stroke.value
                if mode.value and not pdfium.FPDFPageObj_HasTransparency(each):
                    found.filled[place] = box
                    found.coloured += [box] * _is_coloured(each)
    return found


def _flattened(objects: Iterator[Any], matrix: Any) -> Iterator[tuple[Any, int, Any]]:
    for each in objects:
        if (kind := pdfium.FPDFPageObj_GetType(each)) != pdfium.FPDF_PAGEOBJ_FORM:
            yield each, kind, matrix
            continue
        pdfium.FPDFPageObj_GetMatrix(each, own := pdfium.FS_MATRIX())
        count = pdfium.FPDFFormObj_CountObjects(each)
        inner = (pdfium.FPDFFormObj_GetObject(each, i) for i in range(count))
        yield from _flattened(inner, pypdfium2.PdfMatrix.from_raw(own).multiply(matrix))


def _is_coloured(path: Any) -> bool:
    channels = [ctypes.c_uint() for _ in "rgba"]
    pdfium.FPDFPageObj_GetFillColor(path, *channels)
    return min(each.value for each in channels[:3]) < 215


def _is_rectangle(path: Any, pieces: int) -> bool:
    x, y, points = ctypes.c_float(), ctypes.c_float(), set()
    for i in range(pieces):
        pdfium.FPDFPathSegment_GetPoint(pdfium.FPDFPath_GetPathSegment(path, i), x, y)
        points.add((round(x.value, 1), round(y.value, 1)))
    return len(points) == 4 and all(len(set(each)) == 2 for each in zip(*points, strict=True))


class Text:
    """A page's characters, to be found by their place."""

    def __init__(self, characters: list[Character]) -> None:
        self._sorted = sorted(characters, key=lambda each: each.baseline)
        self._baselines = [each.baseline for each in self._sorted]

    def within(self, box: Box, below: float = 0) -> Iterator[Character]:
        """Those whose baselines are in the box, or up to so far `below` it."""
        start = bisect.bisect_left(self._baselines, box.bottom - below)
        for each in self._sorted[start : bisect.bisect_right(self._baselines, box.top)]:
            if box.left < (each.left + each.right) / 2 < box.right:
                yield each

    def strike(self, line: Box) -> None:
        """A line that runs far past the text is a chart's or a form's, and strikes nothing."""
        if line.height >= line.width:
            return
        y, near = (line.top + line.bottom) / 2, self.within(line, below=15)
        crossed = [each for each in near if 0.14 < (y - each.baseline) / each.size < 0.52]
        if crossed:
            reach = max(each.right for each in crossed) - min(each.left for each in crossed)
            if line.width < reach * 1.2 + 3 * crossed[0].size:
                for each in crossed:
                    each.is_struck = True

    def covered(self, drawings: Drawings, angle: int) -> list[Character]:
        """Those under a patch, as when a price is painted over or a name is blacked out."""
        found = []
        for place, box in drawings.filled.items():
            if (box := box.turned(angle)).height < 40:
                under = (
                    e for e in self.within(box) if drawings.order.get(e.drawn_by, place) < place
                )
                found += [each for each in under if each.baseline + each.size * 0.6 < box.top]
        return found


def mark_rules(characters: list[Character], lines: list[Box]) -> None:
    """A table's rule parts two cells, however near each other their texts come."""
    rules = sorted(
        ((e.left + e.right) / 2, e.bottom, e.top) for e in lines if e.height > 2 * e.width
    )
    for last, each in itertools.pairwise(characters if rules else []):
        if each.left - last.right > each.size * spans.SPACE:
            between = rules[
                bisect.bisect(rules, (last.right,)) : bisect.bisect(rules, (each.left,))
            ]
            middle = each.baseline + each.size / 3
            each.is_after_rule = any(bottom < middle < top for _, bottom, top in between)


def has_chart(drawings: Drawings, text: Text, angle: int) -> bool:
    """Or any other drawing. Boxes and bands that hold text are only its decoration."""

    def is_empty(box: Box) -> bool:
        return next(text.within(box.turned(angle)), None) is None

    large = [(box, n) for box, n in drawings.shapes if min(box.width, box.height) > SMALLEST]
    if drawings.paths > MOST_PATHS or any(is_empty(box) for box, _ in large[:200]):
        return True
    if sum(pieces < 12 for _, pieces in large) > 2 or len(drawings.shapes) > 100:
        return True
    bars: dict[tuple[bool, int, int], set[int]] = defaultdict(set)
    for box in filter(is_empty, drawings.coloured[:2000]):
        bars[True, round(box.bottom), round(box.width)].add(round(box.top))
        bars[False, round(box.left), round(box.height)].add(round(box.right))
    return any(len(ends) > 2 for ends in bars.values())
