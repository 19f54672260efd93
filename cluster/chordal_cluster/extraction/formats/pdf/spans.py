"""Gathers a page's characters into spans: stretches of one line, with no wide gap in them."""

import ctypes
import itertools
import math
import re
import statistics
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import symbols

HYPHEN = "\2"
"""PDFium's character for one that splits a word at the end of a line."""
GAP, GAP_WITH_SPACE, GAP_IN_NUMBER, SPACE = 0.8, 1.15, 0.42, 0.15
"""In font sizes. The last parts words, and the others part spans."""
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
LEFT_TO_RIGHT_RUN = re.compile(r"L(?:[^R]*[LD])?|D(?:S?D)*")
SYMBOL_FONT = re.compile(rb"(?:[A-Z]{6}\+)?(Symbol|Wingdings) ?(\d)?(?:MT|-Regular)?")
ALEFS = "\u0622\u0623\u0625\u0627"
BRACKETS = ("()", "[]", "«»")
LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")


@dataclass(slots=True)
class Character:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_after_space: bool = False
    is_after_typed_space: bool = False
    """The file has one. Other spaces are gaps that PDFium has noticed."""
    is_after_rule: bool = False
    is_struck: bool = False
    drawn_by: int = 0
    """The address of its text object."""


@dataclass(slots=True)
class Span:
    characters: list[Character]
    left: float
    right: float
    baseline: float
    size: float
    is_right_to_left: bool = False
    _text: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, first: Character) -> "Span":
        is_rtl = bool(RIGHT_TO_LEFT.match(first.text))
        return cls([first], first.left, first.right, first.baseline, first.size, is_rtl)

    def takes(self, other: "Span") -> bool:
        """Whether `other` goes on from it, in the same line and the same cell."""
        size = max(self.size, other.size)
        gap = other.left - self.right
        if self.is_right_to_left or other.is_right_to_left:
            gap = max(gap, self.left - other.right, 0)
        elif other.left < self.characters[-1].left - size * 0.5:
            return False
        last, first = self.characters[-1], other.characters[0]
        if first.is_after_rule:
            return False
        widest = GAP_IN_NUMBER if last.text.isdigit() and first.text.isdigit() else GAP
        widest = GAP_WITH_SPACE if first.is_after_typed_space else widest
        return gap < size * widest and abs(other.baseline - self.baseline) < size * 0.6

    def add(self, other: "Span") -> None:
        self.characters += other.characters
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.is_right_to_left |= other.is_right_to_left
        if other.size > self.size * 1.1:
            self.baseline, self.size = other.baseline, other.size
        self._text = None

    @property
    def text(self) -> str:
        if self._text is None:
            found = _in_reading_order(self.characters) if self.is_right_to_left else self.characters
            text = symbols.in_any_font(markup.joined(_pieces(found)))
            self._text = LIGATURES.sub(lambda each: unicodedata.normalize("NFKC", each[0]), text)
        return self._text


class Characters(NamedTuple):
    by_direction: dict[int, list[Character]]
    """By the angle of their lines, in degrees. Each is placed as if its line ran to the right."""
    unknown: int
    """How many are no letter at all."""
    guessed: int
    """How many have a font that does not say which letters they are."""
    invisible: int
    """How many are not drawn, like those that OCR lays over a scan."""


def characters(page: Any) -> Characters:
    loaded = page.get_textpage()  # It is closed once nothing refers to it.
    text_page, box, matrix = loaded.raw, pdfium.FS_RECTF(), pdfium.FS_MATRIX()
    x, y, name, font = ctypes.c_double(), ctypes.c_double(), ctypes.create_string_buffer(99), None
    left, bottom, right, top = page.get_bbox()
    found: dict[int, list[Character]] = {}
    unknown = guessed = invisible = owner = angle = 0
    size, is_after_space, is_after_typed_space, is_drawn = 0.0, False, False, True
    for i, text in _texts(text_page):
        if text.isspace():
            is_after_typed_space |= not pdfium.FPDFText_IsGenerated(text_page, i)
            is_after_space |= is_after_typed_space or text == " "
            continue
        drawing = pdfium.FPDFText_GetTextObject(text_page, i)
        if owner != (owner := address(drawing)):
            pdfium.FPDFText_GetMatrix(text_page, i, matrix)
            scale = pdfium.FPDFText_GetFontSize(text_page, i)
            size = abs(scale) * math.hypot(matrix.c, matrix.d) or 1
            angle = (
                round(math.degrees(math.atan2(matrix.b * scale, matrix.a * scale)) / 15) * 15 % 360
            )
            pdfium.FPDFText_GetFontInfo(text_page, i, name, len(name), None)
            font = SYMBOL_FONT.fullmatch(name.value)
            is_drawn = pdfium.FPDFTextObj_GetTextRenderMode(drawing) != 3
        pdfium.FPDFText_GetLooseCharBox(text_page, i, box)
        pdfium.FPDFText_GetCharOrigin(text_page, i, x, y)
        if box.right < left or box.left > right or box.top < bottom - 1 or box.bottom > top:
            continue
        if font and (
            (text.isascii() and text.isalpha()) or font[1] != b"Symbol" or text > "\uf000"
        ):
            text = symbols.in_font(
                text, " ".join(filter(None, map(bytes.decode, font.groups(b""))))
            )
        if text < " " and text != HYPHEN:
            text = "\ufffd"
        unknown += "\ue000" <= text < "\uf000" or text == "\ufffd"
        guessed += pdfium.FPDFText_HasUnicodeMapError(text_page, i) == 1
        invisible += not is_drawn
        start, end, baseline = max(box.left, min(x.value, box.right)), box.right, y.value
        if angle:
            start, _, end, _ = turned((box.left, box.bottom, box.right, box.top), angle)
            baseline = turned((x.value, y.value) * 2, angle)[1]
        each = Character(
            text, start, end, baseline, size, is_after_space, is_after_typed_space, drawn_by=owner
        )
        found.setdefault(angle, []).append(each)
        is_after_space = is_after_typed_space = False
    return Characters(found, unknown, guessed, invisible)


def address(drawing: Any) -> int:
    return ctypes.addressof(drawing.contents) if drawing else 0


def _texts(text_page: Any) -> Iterator[tuple[int, str]]:
    """PDFium gives a character beyond the first 65,536 as two halves."""
    half = 0
    for i in range(pdfium.FPDFText_CountChars(text_page)):
        code = pdfium.FPDFText_GetUnicode(text_page, i)
        if 0xD800 <= code < 0xDC00:
            half = code
        elif 0xDC00 <= code < 0xE000:
            yield i, chr(0x10000 + (half & 0x3FF) * 0x400 + (code & 0x3FF))
        else:
            yield i, HYPHEN if code == 0xFFFE else chr(min(code, 0x10FFFF))


def turned(box: tuple[float, ...], angle: int) -> tuple[float, float, float, float]:
    """The left, bottom, right and top of a box, once the page is turned to read at that angle."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    corners = list(itertools.product(box[0::2], box[1::2]))
    xs, ys = [x * cos + y * sin for x, y in corners], [y * cos - x * sin for x, y in corners]
    return min(xs), min(ys), max(xs), max(ys)


def without_leaders(found: list[Character]) -> Iterator[Character]:
    """The dots that lead the eye to a number would also join it to its label."""
    for is_dot, run in itertools.groupby(found, lambda each: each.text in ".·…"):
        own = list(run)
        yield from [] if is_dot and len(own) > 5 else own


def joined(spans: Iterator[Span]) -> list[Span]:
    """Each is added to the one before, if it goes on from it."""
    found: list[Span] = []
    for each in spans:
        if found and found[-1].takes(each):
            found[-1].add(each)
        else:
            found.append(each)
    lines = itertools.groupby(found, lambda each: round(each.baseline))
    return [each for _, line in lines for each in _unless_justified(list(line))]


def _unless_justified(line: list[Span]) -> list[Span]:
    """A line that was stretched to its margin has wide gaps too, but they are all the same."""
    gaps = [after.left - before.right for before, after in itertools.pairwise(line)]
    if len(gaps) < 2 or min(gaps) < max(gaps) * 0.96 or max(gaps) > line[0].size * 4:
        return line
    if sum(each.text[0].islower() and " " not in each.text for each in line) * 2 < len(line):
        return line
    for each in line[1:]:
        each.characters[0].is_after_typed_space = True
        line[0].add(each)
    return line[:1]


def _pieces(found: list[Character]) -> Iterator[str]:
    """Its text, a style at a time."""
    usual, styles = found[0], []
    for each, is_spaced in zip(found, _spaces(found), strict=True):
        rise = (each.baseline - usual.baseline) / usual.size
        is_smaller = each.size < usual.size * 0.92
        is_raised = each.size < usual.size * 1.1 and rise > (0.15 if is_smaller else 0.28)
        is_lowered = is_smaller and rise < -0.08
        usual = usual if is_raised or is_lowered else each
        styles.append(((is_raised, is_lowered, each.is_struck), " " * is_spaced + each.text))
    for style, run in itertools.groupby(styles, lambda each: each[0]):
        yield markup.styled("".join(words for _, words in run), *style)


def _spaces(found: list[Character]) -> Iterator[bool]:
    """Whether a space comes before each. PDFium also sees some in text whose letters are spread."""
    pairs = [(a, b, (b.left - a.right) / b.size) for a, b in itertools.pairwise(found)]
    spread = statistics.median([gap for _, b, gap in pairs if not b.is_after_space] or [0])
    yield False
    for last, each, gap in pairs:
        is_wide = gap > spread + 0.11 and (each.is_after_space or each.drawn_by != last.drawn_by)
        yield each.is_after_typed_space or is_wide or (each.is_after_space and spread < 0.05)


def _in_reading_order(found: list[Character]) -> list[Character]:
    """A PDF holds right-to-left text as it is drawn, and PDFium reorders only some of it."""
    letters: list[Character] = []
    for each in sorted(found, key=lambda each: each.left + each.right):
        last = letters[-1] if letters else None
        is_mark = unicodedata.category(each.text[0]) == "Mn"
        if last and (is_mark or (last.left, last.right) == (each.left, each.right)):
            # PDFium has reversed a ligature's letters, unless it has spelled out lam-alef itself.
            is_reversed = not is_mark and RIGHT_TO_LEFT.match(each.text) and each.text not in ALEFS
            last.text = each.text + last.text if is_reversed else last.text + each.text
            continue
        if last and each.left - last.right > each.size * SPACE:
            letters.append(Character(" ", last.right, each.left, last.baseline, last.size))
        letters.append(Character(each.text, each.left, each.right, each.baseline, each.size))
        letters[-1].is_struck = each.is_struck
    kinds = "".join(map(_direction, letters))
    if kinds.count("R") >= kinds.count("L"):
        runs, whole = LEFT_TO_RIGHT_RUN.finditer(kinds), True
    else:
        runs, whole = re.finditer("R(?:[^L]*R)?", kinds), False
    for run in runs:
        letters[run.start() : run.end()] = letters[run.start() : run.end()][::-1]
    letters = letters[::-1] if whole else letters
    # PDFium mirrors only some brackets. One that opens comes first of its pair.
    for pair in BRACKETS:
        brackets = [each for each in letters if each.text in (*pair,)]
        for number, each in enumerate(brackets if len(brackets) % 2 == 0 else []):
            each.text = pair[number % 2]
    return letters


def _direction(letter: Character) -> str:
    """Right to left, left to right, a digit, a separator of digits, or neutral."""
    kinds = {"R": "R", "AL": "R", "L": "L", "EN": "D", "AN": "D", "ET": "D", "CS": "S", "ES": "S"}
    return kinds.get(unicodedata.bidirectional(letter.text[0]), "n")
