"""A PDF: its pages, and the files that are attached to it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from chordal_cluster.extraction import formats, markup
from chordal_cluster.extraction.formats.containers import LOCKED
from chordal_cluster.extraction.formats.pdf import annotations, layout
from chordal_cluster.extraction.formats.pdf.page import Page
from chordal_cluster.extraction.reading import Part, Picture, Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.text import listed

LONGEST_SIDE = 1600
"""Pixels. Providers scale a larger image down to about this."""
XFA = (
    "It is an XFA form, whose pages and values only Adobe's programs show, so they are not read. "
    "Open it in one, and print it as PDF."
)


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
    reading, shared = Reading([]), layout.Layout()
    doubts: dict[str, list[str]] = {}
    with _opened(content) as document:
        count = pdfium.FPDFDoc_GetAttachmentCount(document)
        files = [
            annotations.attached(pdfium.FPDFDoc_GetAttachment(document, i)) for i in range(count)
        ]
        for number in range(1, len(document) + 1):
            reading.parts.append(part := Part(markup.unread("damaged page"), page=number))
            with (
                contextlib.suppress(pypdfium2.PdfiumError),
                contextlib.closing(document[number - 1]) as source,
            ):
                page = Page(source, document.formenv and document.formenv.raw, shared)
                part.body, part.picture = page.body, Picture(number) if page.needs_picture else None
                files += page.added.files
                for note in page.doubts:
                    doubts.setdefault(note, []).append(str(number))
        reading.notes = [note.format(listed(pages)) for note, pages in doubts.items()]
        reading.notes += [XFA] * (document.get_formtype() == pdfium.FORMTYPE_XFA_FULL)
    bodies = layout.with_words_joined([part.body for part in reading.parts])
    for part, body in zip(reading.parts, bodies, strict=True):
        part.body = body
    for name, inner in dict.fromkeys(files):
        formats.add_attachment(reading, name, inner)
    return reading


def as_image(content: bytes, page: int) -> tuple[bytes, str]:
    from chordal_cluster.extraction import images

    with _opened(content) as document:
        found = document[page - 1]
        image = found.render(scale=LONGEST_SIDE / max(found.get_size())).to_pil()
        return images.encoded(image.convert("RGB"), prefer_png=False)
