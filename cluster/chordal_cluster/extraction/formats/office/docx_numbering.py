"""Works out the numbers that Word puts before clauses and the items of lists.

anydoc counts each list apart, where Word goes on from the last with the same definition. It also
writes Section 1.01 as 1.1. In a contract, either is a wrong clause.
"""

import re
from collections.abc import Iterator

from chordal_cluster.extraction.formats import symbols
from chordal_cluster.extraction.formats.archive import Element, attribute
from chordal_cluster.extraction.markup import numeral

LEVELS = 9
USUAL = re.compile("|none|decimal.*|(upper|lower)(Roman|Letter)")


def value(element: Element, path: str, default: str = "") -> str:
    """The `val` of the element at a path such as pPr/pStyle."""
    found = None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
    return attribute(found, "val", default)


class Numbering:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = _by(styles, "style", "styleId")
        self._lists = _by(numbering, "num", "numId")
        self._definitions = _by(numbering, "abstractNum", "abstractNumId")
        self._counts: dict[str, list[int | None]] = {}
        self.is_foreign = False
        """Some numbers are of a kind that is written here in digits."""
        self._restarted: set[tuple[str, int]] = set()
        self._levels_of: dict[str, tuple[str, dict[int, Element], dict[int, str]]] = {}

    def label(self, paragraph: Element) -> str | None:
        """Call it for each paragraph in turn. Null for one that has no number."""
        owners = [paragraph, *self._ancestry(value(paragraph, "pPr/pStyle"))]
        listed = next(filter(None, (value(each, "pPr/numPr/numId") for each in owners)), "")
        if listed not in self._lists:
            return None
        if listed not in self._levels_of:
            self._levels_of[listed] = self._levels(listed)
        definition, levels, restarts = self._levels_of[listed]
        depth = _depth(owners, levels)
        if (level := levels.get(depth)) is None:
            return None
        if value(level, "numFmt") == "bullet":
            font = attribute(level.find("{*}rPr/{*}rFonts"), "ascii")
            return symbols.bullet(value(level, "lvlText"), font).strip("-") or None
        self.is_foreign |= not USUAL.fullmatch(value(level, "numFmt"))
        counts = self._counts.setdefault(definition, [None] * LEVELS)
        starts = [int(restarts.get(i) or value(levels.get(i), "start", "0")) for i in range(LEVELS)]
        if depth in restarts and (listed, depth) not in self._restarted:
            self._restarted.add((listed, depth))
            counts[depth] = None
        for i, count in enumerate(counts):
            if i <= depth:
                counts[i] = starts[i] if count is None else count + (i == depth)
            elif depth < int(value(levels.get(i), "lvlRestart", str(i))):
                counts[i] = None
        return _written(levels, depth, counts)

    def _ancestry(self, name: str) -> Iterator[Element]:
        for _ in range(20):  # Styles may be based on each other in a circle.
            if (style := self._styles.get(name)) is None:
                return
            yield style
            name = value(style, "basedOn")

    def _levels(self, listed: str) -> tuple[str, dict[int, Element], dict[int, str]]:
        """The list's definition, its levels, and the numbers at which it starts some afresh."""
        name = value(self._lists[listed], "abstractNumId")
        if linked := value(self._definitions.get(name), "numStyleLink"):
            real = self._lists.get(value(self._styles.get(linked), "pPr/numPr/numId"))
            name = value(real, "abstractNumId")
        levels = {int(i): e for i, e in _by(self._definitions.get(name), "lvl", "ilvl").items()}
        restarts: dict[int, str] = {}
        for i, override in _by(self._lists[listed], "lvlOverride", "ilvl").items():
            levels |= {int(i): each for each in override.iterfind("{*}lvl")}
            restarts |= {int(i): start} if (start := value(override, "startOverride")) else {}
        return name, {i: each for i, each in levels.items() if 0 <= i < LEVELS}, restarts


def _by(parent: Element, tag: str, key: str) -> dict[str, Element]:
    found = [] if parent is None else parent.iterfind(f"{{*}}{tag}")
    return {attribute(each, key): each for each in found}


def _depth(owners: list[Element], levels: dict[int, Element]) -> int:
    by_style = {value(level, "pStyle", "-"): str(i) for i, level in levels.items()}
    said = (value(e, "pPr/numPr/ilvl") or by_style.get(attribute(e, "styleId")) for e in owners)
    return int(next(filter(None, said), 0))


def _written(levels: dict[int, Element], depth: int, counts: list[int | None]) -> str:
    is_legal = levels[depth].find("{*}isLgl") is not None

    def number(found: re.Match[str]) -> str:
        count, style = counts[int(found[1]) - 1], value(levels.get(int(found[1]) - 1), "numFmt")
        if style == "none" or count is None:
            return ""
        return numeral(count, "" if is_legal and style != "decimalZero" else style)

    return re.sub("%([1-9])", number, value(levels[depth], "lvlText"))
