"""Cuts a text into passages: at its headings, then at paragraphs, lines, sentences or words."""

import math
import re
from collections.abc import Iterator

from chordal_schemas.search import Passage
from chordal_schemas.text import clip

SIZE = 1200
"""Characters. In English, about the 256 tokens that a small embedding model reads."""
OVERLAP = 150
CUTS = [re.compile(each) for each in (r"\n\s*\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\n", r"\s")]
MARKDOWN_LINE = re.compile(r"^(?: *(`{3,}|~{3,})(.*)|(#{1,6})[ \t]+(\S.*))$", re.MULTILINE)
FRONT_MATTER = re.compile(r"---\n(.{0,5000}?\n)---\n", re.DOTALL)
# Set apart by a blank line, an underline, or a paragraph that is not wrapped to its width.
FIRST_LINE = re.compile(r"\s*(\w[^\n]{0,99})\n(?:(?:=+|-+)?[ \t]*\n|[^\n]{130})")


def split(text: str, markdown: bool = False, titled: bool = False) -> list[Passage]:
    """With `titled`, a short first line that stands apart is the heading of all that follows."""
    title = _title(text) if titled else ""
    found = []
    line, counted = 1, 0
    for start, end, heading in _sections(text, title) if markdown else [(0, len(text), title)]:
        for first, last in _spans(text, start, end):
            piece = text[first:last]
            if re.search(r"[^\W_]", piece):
                begins = last - len(piece.lstrip())
                line += text.count("\n", counted, begins)
                counted = begins
                found.append(Passage(piece.strip(), heading, line))
    return found


def _title(text: str) -> str:
    if matter := FRONT_MATTER.match(text):
        named = re.search(r"^title:(.*)", matter[1], re.MULTILINE)
        return clip(named[1].strip(" \"'"), 100) if named else ""
    first = FIRST_LINE.match(text)
    return first[1].strip() if first and not first[1].endswith((",", ":", ";")) else ""


def _sections(text: str, title: str) -> Iterator[tuple[int, int, str]]:
    """A heading with nothing under it joins the next section."""
    above = {0: title}
    start = body = 0
    for at, end, level, heading in _headings(text):
        if text[body:at].strip():
            yield start, at, _trail(above)
            start = at
        above = {each: name for each, name in above.items() if each < level} | {level: heading}
        body = end
    yield start, len(text), _trail(above)


def _trail(headings: dict[int, str]) -> str:
    return " > ".join(dict.fromkeys(filter(None, headings.values())))


def _headings(text: str) -> Iterator[tuple[int, int, int, str]]:
    matter = FRONT_MATTER.match(text)
    fence = ""
    for found in MARKDOWN_LINE.finditer(text, matter.end() if matter else 0):
        ticks, rest, hashes, heading = found.groups()
        if fence:
            if ticks and ticks.startswith(fence) and not rest.strip():
                fence = ""
        elif hashes:
            yield found.start(), found.end(), len(hashes), clip(heading.removesuffix(hashes), 100)
        elif "`" not in rest:
            fence = ticks


def _spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > SIZE:
        # Aim at equal pieces, so that the last is not a scrap.
        aim = start + (end - start) // math.ceil((end - start) / SIZE)
        cut, cleanly = cut_in(text, start + SIZE // 3, start + SIZE, aim)
        yield start, cut
        # A cut inside a paragraph may part a fact from its subject.
        start = cut if cleanly else cut_in(text, cut - OVERLAP, cut - 2, cut - OVERLAP)[0]
    yield start, end


def cut_in(text: str, earliest: int, latest: int, aim: int) -> tuple[int, bool]:
    """The best place to cut, and whether it is between paragraphs."""
    for pattern in CUTS:
        if places := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return min(places, key=lambda place: abs(place - aim)), pattern is CUTS[0]
    return aim, False
