"""A page's characters, each with its place, as PDFium finds them."""

import bisect
import ctypes
import itertools
import math
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from chordal_cluster.extraction.formats import symbols

HYPHEN = "\2"
"""PDFium's character for one at the end of a line, where it may split a word."""
SYMBOL_FONT = re.compile(r"(?:[A-Z]{6}\+)?(Symbol|Wingdings) ?(\d)?(?:MT|-Regular)?")
INVISIBLE = 3
"""A way of drawing text. OCR lays such text over a scan."""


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

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def turned(self, angle: float) -> "Box":
        """Once the page is turned, so that text at that angle runs to the right."""
        if not angle:
            return self
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        corners = list(itertools.product(self[0::2], self[1::2]))
        xs, ys = [x * cos + y * sin for x, y in corners], [y * cos - x * sin for x, y in corners]
        return Box(min(xs), min(ys), max(xs), max(ys))


class Look(NamedTuple):
    """What all the characters of one text object share."""

    address: int = 0
    size: float = 10
    angle: float = 0
    symbol_font: str = ""
    is_invisible: bool = False
    is_white: bool = False


@dataclass(slots=True)
class Character:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    look: Look = field(default_factory=Look)
    is_after_space: bool = False
    is_after_typed_space: bool = False
    """The file has one. Other spaces are gaps that PDFium has noticed."""
    is_after_rule: bool = False
    is_struck: bool = False

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline + self.size / 3


@dataclass
class Characters:
    by_direction: dict[int, list[Character]] = field(default_factory=dict)
    """By the angle of their lines, in degrees. Each is placed as if its line ran to the right."""
    unknown: int = 0
    """How many are no letter at all."""
    guessed: int = 0
    """How many have a font that does not say which letters they are."""


def on(page: Any) -> Characters:
    loaded = page.get_textpage()  # It is closed once nothing refers to it.
    text_page, box, shown = loaded.raw, pdfium.FS_RECTF(), Box(*page.get_bbox())
    x, y, found, look = ctypes.c_double(), ctypes.c_double(), Characters(), Look(address=-1)
    is_spaced = is_typed = False
    for i, text in _texts(text_page):
        if text.isspace():
            is_typed |= not pdfium.FPDFText_IsGenerated(text_page, i)
            is_spaced |= is_typed or text == " "
            continue
        if address(drawing := pdfium.FPDFText_GetTextObject(text_page, i)) != look.address:
            look = _look(text_page, i, drawing)
        pdfium.FPDFText_GetLooseCharBox(text_page, i, box)
        pdfium.FPDFText_GetCharOrigin(text_page, i, x, y)
        if not (shown.holds(x.value, y.value) or shown.holds(box.right, box.top)):
            continue
        text = _meant(text, look.symbol_font)
        found.unknown += "\ue000" <= text < "\uf000" or text == "\ufffd"
        found.guessed += pdfium.FPDFText_HasUnicodeMapError(text_page, i) == 1
        # The box of a slanted letter reaches back into the space before it.
        left, right, baseline = max(box.left, min(x.value, box.right)), box.right, y.value
        if angle := round(look.angle / 15) * 15 % 360:
            left, _, right, _ = Box(box.left, box.bottom, box.right, box.top).turned(angle)
            baseline = Box(x.value, y.value, x.value, y.value).turned(angle).bottom
        each = Character(text, left, right, baseline, look.size, look, is_spaced, is_typed)
        found.by_direction.setdefault(angle, []).append(each)
        is_spaced = is_typed = False
    for angle, own in found.by_direction.items():
        _level(own, angle)
    return found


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


def _look(text_page: Any, i: int, drawing: Any) -> Look:
    scale, name = pdfium.FPDFText_GetFontSize(text_page, i), ctypes.create_string_buffer(99)
    pdfium.FPDFText_GetMatrix(text_page, i, matrix := pdfium.FS_MATRIX())
    pdfium.FPDFText_GetFontInfo(text_page, i, name, len(name), None)
    pdfium.FPDFText_GetFillColor(text_page, i, *(colour := [ctypes.c_uint() for _ in "rgba"]))
    font = SYMBOL_FONT.fullmatch(name.value.decode("latin-1"))
    mode = pdfium.FPDFTextObj_GetTextRenderMode(drawing)
    return Look(
        address(drawing),
        size=abs(scale) * math.hypot(matrix.c, matrix.d) or 1,
        angle=math.degrees(math.atan2(matrix.b * scale, matrix.a * scale)),
        symbol_font=" ".join(filter(None, font.groups())) if font else "",
        is_invisible=mode == INVISIBLE,
        is_white=mode == 0 and min(each.value for each in colour[:3]) > 250,
    )


def _meant(text: str, symbol_font: str) -> str:
    # Of the font Symbol, most files name the signs rightly, but not all name the Greek letters.
    is_named = symbol_font == "Symbol" and not (text.isascii() and text.isalpha())
    if symbol_font and not is_named:
        return symbols.in_font(text, symbol_font)
    return "\ufffd" if text < " " and text != HYPHEN else symbols.in_any_font(text, symbol_font)


def _level(found: list[Character], angle: int) -> None:
    """A scan lies a little askew, and across a page its lines would run into each other."""
    slope = statistics.median(math.tan(math.radians(each.look.angle - angle)) for each in found)
    for each in found if abs(slope) > 0.001 else []:
        each.baseline -= slope * each.left


class Lookup:
    """Characters, to be found by their place."""

    def __init__(self, characters: list[Character]) -> None:
        self._sorted = sorted(characters, key=lambda each: each.baseline)
        self._baselines = [each.baseline for each in self._sorted]

    def within(self, box: Box, below: float = 0) -> Iterator[Character]:
        """Those whose baselines are in the box, or up to so far `below` it."""
        start = bisect.bisect_left(self._baselines, box.bottom - below)
        for each in self._sorted[start : bisect.bisect_right(self._baselines, box.top)]:
            if box.left < (each.left + each.right) / 2 < box.right:
                yield each
