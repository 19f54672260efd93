"""One page of a PDF: its text as it is laid out, and a marker for what is not text."""

import re
from collections import Counter
from typing import Any

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.pdf import annotations, characters, drawings, marks, spans
from chordal_cluster.extraction.formats.pdf.characters import Box, Character, Lookup
from chordal_cluster.extraction.formats.pdf.layout import Layout
from chordal_cluster.extraction.formats.pdf.spans import Span
from chordal_cluster.extraction.reading import GARBLED, SCAN
from chordal_schemas.text import clip

SCANS = ((0, 0), (200, 0.08), (1000, 0.6))
"""A page is a scan if it has at most so many characters, and more than that share of pictures.

Its text may be only a stamp, a page number or the scanner's name.
"""
INDIC = re.compile("[\u0900-\u0eff]")
MISSPELT = re.compile(f"{INDIC.pattern}[A-Za-z(]+{INDIC.pattern}")
"""Programs often save the joined letters of India's scripts, and of Thai, wrongly."""
RECOGNISED = "The text of these scanned pages was recognised by OCR, and may be wrong: {}."
GUESSED = "A font does not name its letters, so some may be wrong on these pages: {}."
COVERED = "Text that has been painted over is left out of these pages: {}."


class Page:
    def __init__(self, page: Any, form: Any, layout: Layout) -> None:
        self._found, (width, height) = characters.on(page), page.get_size()
        directions = sorted(self._found.by_direction.items(), key=lambda each: -len(each[1]))
        (self._angle, main), *others = directions or [(int(page.get_rotation()), [])]
        self._count, self._text = sum(len(each) for _, each in directions), Lookup(main)
        self._drawn, self.added = drawings.on(page, self._angle), annotations.on(page, form)
        self._has_chart = marks.has_chart(self._drawn, self._text)
        self._rules = marks.rules(self._drawn)
        area = width * height or 1
        self._pictured = sum(box.width * box.height for box in self._drawn.pictures) / area
        is_invisible = sum(each.look.is_invisible for each in main) > len(main) / 2
        self._is_recognised = is_invisible and self._pictured > 0
        covered = marks.covered(self._text, self._drawn, area)
        unseen = marks.unseen(main, self._drawn)

        gone, aside = {*map(id, covered), *map(id, unseen)}, []
        found = self._spans([each for each in main if id(each) not in gone])
        for angle, own in others:
            headers = _as_headers(turned := spans.of(own), angle - self._angle)
            found += headers
            aside += [] if headers else [Layout().text(turned)]
        shaded = (edge for box in self._drawn.rectangles[:1000] for edge in _sides(box))
        texts = [layout.text(found, [*self._rules, *shaded]), *aside, *self.added.below]
        missing = [*self._missing("\n".join(texts)), *["hidden text"] * bool(unseen)]
        self.body = "\n".join(filter(None, [*texts, *map(markup.unread, missing)]))
        self.needs_picture = bool({SCAN, GARBLED} & {*missing} or covered)
        is_guessed = self._found.unknown > 2 or self._found.guessed > self._count / 4
        is_guessed |= len(INDIC.findall(self.body)) > 10
        doubts = {
            RECOGNISED: self._is_recognised,
            GUESSED: is_guessed and GARBLED not in missing,
            COVERED: bool(covered),
        }
        self.doubts = [note for note, is_so in doubts.items() if is_so]

    def _spans(self, shown: list[Character]) -> list[Span]:
        marks.part_at_rules(shown, self._rules)
        marks.strike(self._text, self._drawn)
        for box in self.added.strikes:
            for each in self._text.within(box.turned(self._angle), below=1):
                each.is_struck = True
        placed = [(box.turned(self._angle), text, name) for box, text, name in self.added.placed]
        ticks = [] if placed or self._has_chart else marks.check_boxes(self._drawn, self._text)
        placed += [(box, markup.checkbox(is_ticked), "") for box, is_ticked in ticks]
        return spans.of(shown) + [self._placed(*each) for each in placed if each[1].strip()]

    def _placed(self, box: Box, words: str, name: str) -> Span:
        """On the line of the label beside it. With none to its left, its field's name is added."""
        beside = list(self._text.within(box._replace(left=-10_000, right=10_000), below=2))
        label = min(beside, default=None, key=lambda each: abs(each.right - box.left))
        words = " ".join(words.split())
        if name and not any(each.right <= box.left + 5 for each in beside):
            words += f' (field "{clip(name, 80)}")'
        baseline = label.baseline if label else box.top - min(box.height, 14) * 0.75
        size = label.size if label else 10
        right = min(box.right, box.left + 1 + len(words) * size / 2)
        return Span.of(Character(words, box.left + 1, right, baseline, size))

    def _missing(self, text: str) -> list[str]:
        drawn, has_chart = self._drawn, self._has_chart
        is_scan = any(self._count <= most and self._pictured > share for most, share in SCANS)
        is_outlined = not self._count and (has_chart or drawn.paths > 200)
        if (is_scan and not (self._is_recognised and self._count > 200)) or is_outlined:
            return [SCAN]
        if self._found.unknown > self._count / 20 or len(MISSPELT.findall(text)) > 2:
            return [GARBLED]
        # Anything smaller is a bullet or a rule.
        pictures = [
            e for e in drawn.pictures if min(e.width, e.height) > 7 and e.width * e.height > 400
        ]
        has_picture = bool(pictures) and not self._is_recognised
        return [*["picture"] * has_picture, *["drawing or chart"] * has_chart]


def _sides(box: Box) -> tuple[Box, Box]:
    return box._replace(right=box.left), box._replace(left=box.right)


def _as_headers(found: list[Span], angle: int) -> list[Span]:
    """Short texts that rise from one line head the columns below. They are placed level."""
    starts = [
        Box(e.left, e.baseline, e.left, e.baseline + e.size * 0.7).turned(-angle) for e in found
    ]
    levels = Counter(round(each.bottom / 8) for each in starts)
    if not 1 < len(found) == max(levels.values()) or max(len(each.text) for each in found) > 40:
        return []
    pairs = zip(found, starts, strict=True)
    return [Span.of(Character(e.text, at.left, at.right, at.bottom, e.size)) for e, at in pairs]
