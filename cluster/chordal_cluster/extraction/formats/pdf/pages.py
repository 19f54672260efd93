"""A PDF's pages: their text as it is laid out, and a marker for what is not text."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from chordal_cluster.extraction import formats, markup
from chordal_cluster.extraction.formats.containers import LOCKED
from chordal_cluster.extraction.formats.pdf import annotations, drawings, spans
from chordal_cluster.extraction.formats.pdf.annotations import Annotations
from chordal_cluster.extraction.formats.pdf.drawings import Box, Drawings, Text
from chordal_cluster.extraction.formats.pdf.layout import Layout
from chordal_cluster.extraction.formats.pdf.spans import Character, Span
from chordal_cluster.extraction.reading import SCAN, Part, Picture, Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.text import clip, listed

LITTLE_TEXT = 200
"""Characters. A scan may have this many, from a stamp, a page number or the scanner's name."""
SCANNED_SHARE = 0.25
LONGEST_SIDE = 1600
"""Pixels. Providers scale a larger image down to about this."""
NOTES = {
    "recognised": "The text of these scanned pages was recognised by OCR, and may be wrong: {}.",
    "unknown": "A font does not name its letters, so some may be wrong on these pages: {}.",
    "covered": "Text that has been painted over is left out of these pages: {}.",
}


@contextlib.contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Unreadable(LOCKED) from None
        raise
    with contextlib.closing(document):
        document.init_forms()
        yield document


def read(content: bytes) -> Reading:
    with _opened(content) as document:
        reader = _Reader(document)
        reading = Reading([reader.part(number) for number in range(1, len(document) + 1)])
        reading.notes = [NOTES[kind].format(listed(each)) for kind, each in reader.doubts.items()]
        if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            reading.notes.append(
                "It is an XFA form, whose pages and values only Adobe's programs show, so they "
                "are not read. Open it in one, and print it as PDF."
            )
        count = pdfium.FPDFDoc_GetAttachmentCount(document)
        files = (pdfium.FPDFDoc_GetAttachment(document, i) for i in range(count))
        for name, inner in dict.fromkeys([*reader.files, *map(annotations.attached, files)]):
            formats.add_attachment(reading, name, inner)
    return reading


def as_image(content: bytes, page: int) -> tuple[bytes, str]:
    from chordal_cluster.extraction import images

    with _opened(content) as document:
        found = document[page - 1]
        image = found.render(scale=LONGEST_SIDE / max(found.get_size())).to_pil()
        return images.encoded(image.convert("RGB"), prefer_png=False)


class _Reader:
    def __init__(self, document: Any) -> None:
        self._document, self._layout = document, Layout()
        self.doubts: dict[str, list[str]] = {}
        self.files: list[tuple[str, bytes]] = []

    def part(self, number: int) -> Part:
        try:
            page = self._document[number - 1]
        except pypdfium2.PdfiumError:
            return Part(markup.unread("damaged page"), page=number)
        with contextlib.closing(page):
            found, drawn = spans.characters(page), drawings.on(page)
            added = annotations.on(page, self._document.formenv and self._document.formenv.raw)
            (width, height), upright = page.get_size(), page.get_rotation()
        self.files += added.files
        directions = sorted(found.by_direction.items(), key=lambda each: -len(each[1]))
        (angle, main), *others = directions or [(upright, [])]
        count, text = sum(len(each) for _, each in directions), Text(main)
        covered = text.covered(drawn, angle)
        laid_out = [self._layout.text(_spans(main, text, covered, drawn, added, angle))]
        laid_out += [Layout().text(spans.joined(map(Span.of, each))) for _, each in others]

        pictured = sum(box.width * box.height for box in drawn.pictures) / (width * height or 1)
        has_chart = drawings.has_chart(drawn, text, angle)
        is_recognised = found.invisible > count / 2 and pictured > SCANNED_SHARE
        is_garbled = found.unknown > count / 20
        if (count < LITTLE_TEXT and pictured > SCANNED_SHARE) or (
            not count and (pictured or has_chart or drawn.paths > 200)
        ):
            markers = [markup.unread(SCAN)]
        elif is_garbled:
            markers = [markup.unread("badly encoded page")]
        else:
            has_picture = any(min(e.width, e.height) > drawings.SMALLEST for e in drawn.pictures)
            markers = [markup.unread("picture")] * (has_picture and not is_recognised)
            markers += [markup.unread("drawing or chart")] * has_chart
        is_shown = markup.unread(SCAN) in markers or is_garbled or covered
        is_wrong = not is_garbled and (found.unknown > 2 or found.guessed > count / 4)
        for kind, is_so in (
            ("recognised", is_recognised),
            ("unknown", is_wrong),
            ("covered", covered),
        ):
            if is_so:
                self.doubts.setdefault(kind, []).append(str(number))
        body = "\n".join(filter(None, [*laid_out, *added.below, *markers]))
        return Part(body, page=number, picture=Picture(number) if is_shown else None)


def _spans(
    main: list[Character],
    text: Text,
    covered: list[Character],
    drawn: Drawings,
    added: Annotations,
    angle: int,
) -> list[Span]:
    drawings.mark_rules(main, lines := [each.turned(angle) for each in drawn.lines])
    for line in lines:
        text.strike(line)
    for box in added.strikes:
        for each in text.within(box.turned(angle), below=1):
            each.is_struck = True
    placed = [
        (box.turned(angle), words, name) for box, words, name in added.placed if words.strip()
    ]
    blanks = (each for box, _, _ in placed for each in text.within(box, 3) if each.text in "_.…")
    gone = {*map(id, covered), *map(id, blanks)}
    found = spans.joined(
        Span.of(each) for each in spans.without_leaders(main) if id(each) not in gone
    )
    return found + [_placed(text, *each) for each in placed]


def _placed(text: Text, box: Box, words: str, name: str) -> Span:
    """On the line of the label beside it. With no label to its left, its field's name is added."""
    beside = list(text.within(box._replace(left=-10_000, right=10_000), below=2))
    before = [each for each in beside if each.right <= box.left + 5]
    label = min(beside, default=None, key=lambda each: abs(each.right - box.left))
    words = " ".join(words.split())
    if name and not before:
        words += f' (field "{clip(" ".join(name.split()), 80)}")'
    baseline, size = (
        (label.baseline, label.size) if label else (box.top - min(box.height, 14) * 0.75, 10)
    )
    right = min(box.right, box.left + 1 + len(words) * size / 2)
    return Span.of(Character(words, box.left + 1, right, baseline, size, is_after_typed_space=True))
