"""Gathers characters into spans: stretches of one line, with no wide gap in them."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.pdf import right_to_left
from chordal_cluster.extraction.formats.pdf.characters import Character

GAP, GAP_WITH_SPACE, GAP_AFTER_DIGIT, SPACE = 0.8, 1.15, 0.35, 0.11
"""In font sizes. The last parts words, and the others part spans."""
LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")


@dataclass(slots=True)
class Span:
    characters: list[Character]
    left: float
    right: float
    baseline: float
    size: float
    is_rtl: bool = False
    """It has letters that are read from right to left."""
    is_page_rtl: bool = False
    _text: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, first: Character) -> "Span":
        is_rtl = first.text > "\u058f" and bool(right_to_left.LETTER.match(first.text))
        return cls([first], first.left, first.right, first.baseline, first.size, is_rtl)

    def takes(self, other: "Span") -> bool:
        """Whether `other` goes on from it, in the same line and the same cell."""
        last, first, size = self.characters[-1], other.characters[0], max(self.size, other.size)
        gap = other.left - self.right
        if self.is_rtl or other.is_rtl:
            gap = max(gap, self.left - other.right)
        elif other.left < last.left - size * 0.5:
            return False
        is_new_number = last.text.isdigit() and (first.text.isdigit() or first.text in "$£¥")
        widest = GAP_AFTER_DIGIT if is_new_number else GAP
        widest = GAP_WITH_SPACE if first.is_after_typed_space else widest
        is_level = abs(other.baseline - self.baseline) < size * 0.6
        return gap < size * widest and is_level and not first.is_after_rule

    def add(self, other: "Span", with_space: bool = False) -> None:
        other.characters[0].is_after_typed_space |= with_space
        self.characters += other.characters
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.is_rtl |= other.is_rtl
        if other.size > self.size * 1.1:
            self.baseline, self.size = other.baseline, other.size
        self._text = None

    @property
    def text(self) -> str:
        if self._text is None:
            found, spaces = self.characters, _spaces(self.characters)
            if self.is_rtl:
                found = right_to_left.in_reading_order(found, self.is_page_rtl)
                spaces = (False for _ in found)
            text = markup.joined(_pieces(found, spaces))
            self._text = LIGATURES.sub(lambda each: unicodedata.normalize("NFKC", each[0]), text)
        return self._text


def of(characters: Iterable[Character]) -> list[Span]:
    """In the order of their drawing."""
    found: list[Span] = []
    for each in map(Span.of, _without_leaders(characters)):
        if found and found[-1].takes(each):
            found[-1].add(each)
        else:
            found.append(each)
    share = sum(len(each.characters) * (1 if each.is_rtl else -1) for each in found)
    for each in found:
        each.is_page_rtl = share > 0
    lines = itertools.groupby(found, lambda each: round(each.baseline))
    return [each for _, line in lines for each in _unless_justified(list(line))]


def _without_leaders(found: Iterable[Character]) -> Iterator[Character]:
    """The dots that lead the eye to a number, or a line to write on, would join it to its label."""
    for is_leader, run in itertools.groupby(found, lambda each: each.text in ".·…_"):
        own = list(run)
        yield from [] if is_leader and len(own) > 6 else own


def _unless_justified(line: list[Span]) -> list[Span]:
    """A line that was stretched to its margin has wide gaps too, but they are all the same."""
    gaps = [after.left - before.right for before, after in itertools.pairwise(line)]
    if len(gaps) < 2 or min(gaps) < max(gaps) * 0.96 or max(gaps) > line[0].size * 4:
        return line
    if sum(each.text[0].islower() and " " not in each.text for each in line) * 2 < len(line):
        return line
    for each in line[1:]:
        line[0].add(each, with_space=True)
    return line[:1]


def _spaces(found: list[Character]) -> Iterator[bool]:
    """Whether a space comes before each. PDFium also sees some in text whose letters are spread."""
    pairs = [(a, b, (b.left - a.right) / b.size) for a, b in itertools.pairwise(found)]
    spread = statistics.median([gap for _, b, gap in pairs if not b.is_after_space] or [0])
    yield False
    for last, each, gap in pairs:
        is_wide = gap > spread + SPACE and (each.is_after_space or each.look is not last.look)
        yield each.is_after_typed_space or is_wide or (each.is_after_space and spread < 0.05)


def _pieces(found: list[Character], spaces: Iterable[bool]) -> Iterator[str]:
    """Its text, a style at a time."""
    usual, styles = found[0], []
    for each, is_spaced in zip(found, spaces, strict=True):
        rise = (each.baseline - usual.baseline) / usual.size
        is_smaller = each.size < usual.size * 0.92
        is_raised = each.size < usual.size * 1.1 and rise > (0.15 if is_smaller else 0.28)
        is_lowered = is_smaller and rise < -0.08
        usual = usual if is_raised or is_lowered else each
        styles.append(((is_raised, is_lowered, each.is_struck), " " * is_spaced + each.text))
    for style, run in itertools.groupby(styles, lambda each: each[0]):
        yield markup.styled("".join(words for _, words in run), *style)
