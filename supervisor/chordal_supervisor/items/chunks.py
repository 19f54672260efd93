"""Cuts a document into items of a few pages each. Every character is in exactly one."""

import bisect
import itertools
import re
from collections.abc import Iterator

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.reading import Part, Reading
from chordal_cluster.search import passages

SIZE = 8000
"""Characters: about three pages."""
HEADING = re.compile(r"(?m)^#{1,6} \S")


def of(reading: Reading) -> Iterator[tuple[str, str]]:
    """Where each stands, and its text."""
    text, start, line = reading.text, 0, 1
    parts = [(at, part) for at, part in reading.offsets() if part.text]
    starts = [at for at, _ in parts]
    while start < len(text):
        end = _end(text, start, starts)
        inside = parts[bisect.bisect_right(starts, start) - 1 : bisect.bisect_left(starts, end)]
        piece = text[start:end]
        if piece.strip():
            first = line + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
            lines = _span("line", first, line + piece.rstrip().count("\n"))
            yield _where([part for _, part in inside]) or lines, piece.strip()
        start, line = end, line + piece.count("\n")


def has_text(chunk: str) -> bool:
    return bool(re.sub(r"\[(Page|Slide) \d+]", "", markup.UNREAD.sub("", chunk)).strip())


def _end(text: str, start: int, part_starts: list[int]) -> int:
    """Before the last heading that leaves it at least half full, or else page, or paragraph."""
    earliest, latest = start + SIZE // 2, start + SIZE
    if latest >= len(text):
        return len(text)
    headings = [each.start() for each in HEADING.finditer(text, earliest, latest)]
    page = part_starts[bisect.bisect_right(part_starts, latest) - 1]
    if headings:
        # A heading stays with the one just above it.
        while headings[1:] and len(text[headings[-2] : headings[-1]].strip().splitlines()) == 1:
            headings.pop()
        # A slide's or a page's label stays with its first heading.
        return page if 0 <= headings[-1] - page < 20 and page > start else headings[-1]
    return page if page >= earliest else passages.cut_in(text, earliest, latest, latest)[0]


def _where(parts: list[Part]) -> str:
    places = []
    for attachment, group in itertools.groupby(parts, lambda part: part.attachment):
        own = list(group)
        pages, slides = [e.page for e in own if e.page], [e.slide for e in own if e.slide]
        named = [attachment and f'attachment "{attachment}"']
        named += [_span("page", pages[0], pages[-1])] if pages else []
        named += [_span("slide", slides[0], slides[-1])] if slides else []
        named += [f'sheet "{each.sheet.name}"' for each in own if each.sheet]
        places.append(", ".join(filter(None, named)))
    return "; ".join(each or "its own text" for each in places) if any(places) else ""


def _span(noun: str, first: int, last: int) -> str:
    return f"{noun} {first}" if first == last else f"{noun}s {first}-{last}"
