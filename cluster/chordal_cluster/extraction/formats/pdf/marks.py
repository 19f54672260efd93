"""What a page's drawings mean for its text: strike-outs, rules, patches, ticks and charts."""

import bisect
import itertools
from collections import defaultdict

from chordal_cluster.extraction.formats.pdf.characters import Box, Character, Lookup
from chordal_cluster.extraction.formats.pdf.drawings import MOST_PATHS, THICKEST_LINE, Drawings

MOST_TRIED = 2000
"""Of the drawings that each character, or each other drawing, is compared with."""
SMALLEST_CHART = 20
"""Points on each side."""


def strike(text: Lookup, drawn: Drawings) -> None:
    """A line that runs far past the text is a chart's or a form's, and strikes nothing."""
    for line in [each for each in drawn.lines if each.height < each.width][:MOST_TRIED]:
        y, near = (line.top + line.bottom) / 2, text.within(line, below=max(15, line.height * 4))
        thin = (each for each in near if line.height < max(each.size * 0.3, THICKEST_LINE))
        if crossed := [each for each in thin if 0.14 < (y - each.baseline) / each.size < 0.52]:
            reach = max(each.right for each in crossed) - min(each.left for each in crossed)
            for each in crossed if line.width < reach * 1.2 + 3 * crossed[0].size else []:
                each.is_struck = True


def rules(drawn: Drawings) -> list[Box]:
    return [each for each in drawn.lines if each.height > 2 * each.width][:MOST_TRIED]


def part_at_rules(characters: list[Character], found: list[Box]) -> None:
    """A table's rule parts two cells, however near each other their texts come."""
    upright = sorted(((e.left + e.right) / 2, e.bottom, e.top) for e in found)
    for last, each in itertools.pairwise(characters if upright else []):
        if each.left - last.right > each.size * 0.15:
            start, end = (bisect.bisect(upright, (x,)) for x in (last.right, each.left))
            each.is_after_rule = any(
                low < each.middle[1] < top for _, low, top in upright[start:end]
            )


def covered(text: Lookup, drawn: Drawings, page_area: float) -> list[Character]:
    """Those under a patch, as when a price is painted over or a name is blacked out."""
    found = []
    # A larger one is more likely a background, of which only a clipped part is drawn.
    patches = (
        each for each in drawn.opaque.items() if each[1].width * each[1].height < page_area / 6
    )
    for place, box in patches:
        under = (e for e in text.within(box) if drawn.order.get(e.look.address, place) < place)
        found += [each for each in under if each.baseline + each.size * 0.6 < box.top]
    return found


def unseen(characters: list[Character], drawn: Drawings) -> list[Character]:
    """Those that are white or invisible, on bare paper. Elsewhere they may repeat what is drawn."""
    grounds = [*drawn.pictures, *drawn.coloured, *(box for box, _ in drawn.shapes)]
    faint = [each for each in characters if each.look.is_white or each.look.is_invisible]
    if len(grounds) > MOST_TRIED or len(faint) > len(characters) / 2:
        return []
    return [each for each in faint if not any(box.holds(*each.middle) for box in grounds)]


def check_boxes(drawn: Drawings, text: Lookup) -> list[tuple[Box, bool]]:
    """Small squares and circles, each with whether a tick or a dot is in it, if any has one."""
    paths = [*((box, 0) for box in drawn.rectangles), *drawn.shapes]
    small = [(box, n) for box, n in paths if max(box.width, box.height) < 21][:200]
    boxes: list[tuple[Box, bool]] = []
    for box, _ in sorted(small, key=lambda each: -each[0].width):
        if box.width < 7 or abs(box.width - box.height) > 0.5 or any(text.within(box)):
            continue
        if not any(outer.holds(*_middle(box)) for outer, _ in boxes):
            inner = [
                n
                for e, n in small
                if box.holds(*_middle(e)) and (e.width < box.width * 0.8 or 0 < n < 5)
            ]
            boxes += [(box, bool(inner))] if len(inner) < 3 and max(inner, default=0) < 60 else []
    return boxes if any(is_ticked for _, is_ticked in boxes) else []


def _middle(box: Box) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.bottom + box.top) / 2


def has_chart(drawn: Drawings, text: Lookup) -> bool:
    """Or any other drawing. Boxes and bands that hold text are only its decoration."""
    large = [(box, n) for box, n in drawn.shapes if min(box.width, box.height) > SMALLEST_CHART]
    if drawn.paths > MOST_PATHS or len(drawn.shapes) > 100 or sum(n < 12 for _, n in large) > 2:
        return True
    bars: dict[tuple[bool, int, int], set[int]] = defaultdict(set)
    solid = (each for each in drawn.coloured[:MOST_TRIED] if min(each.width, each.height) > 8)
    for box in (each for each in solid if not any(text.within(each))):
        bars[True, round(box.bottom), round(box.width)].add(round(box.top))
        bars[False, round(box.left), round(box.height)].add(round(box.right))
    has_bars = any(max(ends) - min(ends) > 8 for ends in bars.values())
    return has_bars or any(not any(text.within(box)) for box, _ in large)
