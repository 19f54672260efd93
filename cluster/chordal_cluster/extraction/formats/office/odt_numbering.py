"""Works out the numbers that LibreOffice puts before clauses and the items of lists.

anydoc counts the items that only lead to a deeper level, as a list has when it goes on after a
plain paragraph.
"""

import re
from collections.abc import Iterator

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import symbols
from chordal_cluster.extraction.formats.archive import Element, attribute, local_name

STYLES = {"a": "lowerAlpha", "A": "upperAlpha", "i": "lowerRoman", "I": "upperRoman"}
STYLES |= {"1": "decimal", "01, 02, 03, ...": "decimalZero"}
Levels = dict[int, Element]
Counts = dict[int, int]


class Numbering:
    def __init__(self, roots: list[Element]) -> None:
        self._styles: dict[str, Levels] = {}
        for each in (e for root in roots for e in root.iter("{*}list-style", "{*}outline-style")):
            name = attribute(each, "name") if local_name(each) == "list-style" else ""
            self._styles[name] = {int(attribute(level, "level", "1")) - 1: level for level in each}
        self._counts: dict[tuple[str, str], Counts] = {}
        self.is_foreign = False
        """Some numbers are of a kind that is written here in digits."""

    def labels(self, body: Element) -> Iterator[tuple[Element, str]]:
        """Each numbered paragraph, with its label. That of a bullet is a dash or a check box."""
        outline: Counts = {}
        for each in body.iter("{*}list", "{*}h"):
            if local_name(each.getparent()) in ("list-item", "list-header"):
                continue
            if local_name(each) == "list":
                yield from self._of_list(each, *self._start(each), 0)
            elif attribute(each, "is-list-header") != "true":
                depth = int(attribute(each, "outline-level", "1")) - 1
                yield each, self._next(each, self._styles.get("", {}), outline, depth)

    def _start(self, top: Element) -> tuple[Levels, Counts]:
        style, earlier = attribute(top, "style-name", "-"), attribute(top, "continue-list")
        counts = self._counts.get(("id", earlier)) if earlier else None
        if counts is None and attribute(top, "continue-numbering") == "true":
            counts = self._counts.get(("style", style))
        counts = {} if counts is None else counts
        self._counts["style", style] = self._counts["id", attribute(top, "id")] = counts
        return self._styles.get(style, {}), counts

    def _of_list(
        self, found: Element, levels: Levels, counts: Counts, depth: int
    ) -> Iterator[tuple[Element, str]]:
        for item in found:
            for number, each in enumerate(item.iterchildren("{*}p", "{*}h", "{*}list")):
                if local_name(each) == "list":
                    own = self._styles.get(attribute(each, "style-name", "-"), levels)
                    yield from self._of_list(each, own, counts, depth + 1)
                elif number == 0 and local_name(item) == "list-item":
                    yield each, self._next(item, levels, counts, depth) if levels else "-"

    def _next(self, item: Element, levels: Levels, counts: Counts, depth: int) -> str:
        if (level := levels.get(depth)) is None:
            return ""
        if local_name(level).endswith(("bullet", "image")):
            return symbols.bullet(attribute(level, "bullet-char"), "")
        first = [int(attribute(levels.get(i), "start-value", "1")) for i in range(depth + 1)]
        counts[depth] = int(
            attribute(item, "start-value") or counts.get(depth, first[depth] - 1) + 1
        )
        counts |= {i: first[i] for i in range(depth) if i not in counts}
        for deeper in [i for i in counts if i > depth]:
            del counts[deeper]
        styles = {i: style for i in counts if (style := attribute(levels.get(i), "num-format"))}
        numbers = {i: markup.numeral(counts[i], STYLES.get(e, "")) for i, e in styles.items()}
        self.is_foreign |= styles.get(depth, "1") not in STYLES
        if pattern := attribute(level, "num-list-format"):
            return re.sub(r"%(\d+)%", lambda found: numbers.get(int(found[1]) - 1, ""), pattern)
        shown = range(depth + 1 - int(attribute(level, "display-levels", "1")), depth + 1)
        number = ".".join(numbers[i] for i in shown if i in numbers)
        return attribute(level, "num-prefix") + number + attribute(level, "num-suffix")
