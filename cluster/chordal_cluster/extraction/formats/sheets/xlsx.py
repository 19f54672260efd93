"""An Excel workbook. openpyxl gives the cells, and the rest of a sheet is found in its XML."""

import contextlib
import html
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils.cell import range_boundaries
from openpyxl.xml.functions import fromstring

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import cell_values, charts
from chordal_cluster.extraction.formats.archive import Archive, attribute, reference, words_in
from chordal_cluster.extraction.formats.sheets.cells import Sheet, Workbook
from chordal_cluster.extraction.reading import Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

MOST_XML_BYTES = 64 * MB
NO_VALUE = re.compile(rb"(?:</f>|<f [^>]*/>)\s*(?:<v\s*/>|<v></v>|</c>)")
HIDDEN = re.compile(rb'<(?:\w+:)?(row|col) (?=[^>]*hidden="(?:1|true)")([^>]*)>')
MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
RICH = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*>\s*(<is>\s*<r>.*?</is>)', re.DOTALL)
SUMMING = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^>]*>(?:SUM\(|SUBTOTAL\(\d+,)\1\d+:\1\d+\)<')
MARGINS = re.compile(rb"<odd(Header|Footer)>([^<]*)")
MARGIN_CODE = re.compile(r'(?:Page )?&(?:"[^"]*"|K\w{6}|\d+|[A-Za-z])')
UNCOMPUTED = (
    "Some formulas have no saved value, so their text is shown. "
    "Open the workbook in a spreadsheet program and save it."
)
ATTACHED = {"oleObject": "embedded object", "package": "embedded object"}
ATTACHED |= {"ctrlProp": "form control", "control": "form control"}


def read(content: bytes) -> Reading:
    archive, book = Archive(content, MOST_XML_BYTES), Workbook()
    main = archive.main_part("xl/workbook.xml")
    if "purl.oclc.org" in archive.xml(main).tag:
        raise Unreadable("it is a Strict Open XML Spreadsheet. Save it as an Excel Workbook")
    with contextlib.ExitStack() as stack:

        def worksheets(values: bool) -> dict[str, Any]:
            opened = openpyxl.load_workbook(
                io.BytesIO(content), True, data_only=values, keep_links=False, rich_text=True
            )
            sheets = stack.enter_context(contextlib.closing(opened)).worksheets
            return {each.title: each for each in sheets}

        values, related = worksheets(values=True), archive.related(main)
        formulas: dict[str, Any] = {}
        for listed in archive.xml(main).iterfind("{*}sheets/{*}sheet"):
            name, is_hidden = listed.get("name"), listed.get("state", "visible") != "visible"
            if (found := related.get(reference(listed))) is None:
                book.notes.append(f'The sheet "{name}" is missing from the file.')
                continue
            sheet, source = book.sheet(name, is_hidden), archive.read(found.part)
            _add_layout(sheet, source)
            _add_attached(sheet, archive, found.part)
            # A program that writes a formula seldom stores its value, and a blank would mislead.
            if uncomputed := bool(NO_VALUE.search(source)):
                formulas = formulas or worksheets(values=False)
            written = formulas.get(name) if uncomputed else None
            _add_rows(book, sheet, values.get(name), written, dict(RICH.findall(source)))
    return book.reading()


def _add_rows(
    book: Workbook, sheet: Sheet, values: Any, formulas: Any, rich: dict[bytes, bytes]
) -> None:
    """`rich` has the XML of cells that hold their own styled text, which openpyxl gives plain."""
    struck: dict[int, bool] = {}

    def text(cell: Any, written: Any) -> str:
        if (value := cell.value) is None:
            if written is None or written.data_type != "f" or cell.data_type != "n":
                return ""
            book.notes += [UNCOMPUTED] * (UNCOMPUTED not in book.notes)
            return str(getattr(written.value, "text", written.value))
        if rich and (source := rich.get(cell.coordinate.encode())):
            value = CellRichText.from_tree(fromstring(source))
        if isinstance(value, CellRichText):
            return cell_values.shown(markup.joined(_styled(each, cell.font) for each in value))
        if (font := cell.style_array.fontId) not in struck:
            struck[font] = bool(cell.font.strike)
        words = cell_values.shown(value, cell.number_format or "")
        return markup.struck(words) if struck[font] else words

    pairs = itertools.zip_longest(_rows(values), _rows(formulas), fillvalue=())
    for line, (row, written) in enumerate(pairs, 1):
        sheet.add(line, list(itertools.starmap(text, itertools.zip_longest(row, written))))


def _rows(worksheet: Any) -> Iterator[Any]:
    if worksheet is not None:
        # The size that a sheet declares is often wrong, and would cut its rows short.
        worksheet.reset_dimensions()
        yield from worksheet.iter_rows()


def _styled(piece: Any, usual: Any) -> str:
    font = getattr(piece, "font", usual)
    place = font.vertAlign
    return markup.styled(str(piece), place == "superscript", place == "subscript", font.strike)


def _add_layout(sheet: Sheet, source: bytes) -> None:
    """openpyxl tells of these only if it may hold the whole sheet in memory."""
    for tag, attributes in HIDDEN.findall(source):
        said = {name: int(n) for name, n in re.findall(rb'\b(r|min|max)="(\d{1,7})"', attributes)}
        if tag == b"row":
            sheet.hidden_rows.add(said.get(b"r", 0))
        else:
            sheet.hidden_columns.update(range(said[b"min"] - 1, min(said[b"max"], 2**14)))
    sheet.grid.summing = {int(line) for _, line in SUMMING.findall(source)}
    for kind, written in MARGINS.findall(source):
        if words := " ".join(MARGIN_CODE.sub(" ", html.unescape(written.decode())).split()):
            sheet.beside.append(f"[{kind.decode()}: {words}]")
    for cell in MERGED.findall(source):
        left, top, _, bottom = range_boundaries(cell.decode())
        sheet.merged.append((top, bottom, left - 1))


def _add_attached(sheet: Sheet, archive: Archive, part: str) -> None:
    threads = archive.parts_of(part, "threadedComment")
    for each in (each for name in threads for each in archive.xml(name)):
        sheet.comment(each.get("ref", ""), markup.comment(each.findtext("{*}text") or ""))
    for name in archive.parts_of(part, "comments"):
        for each in archive.xml(name).iter("{*}comment"):
            if not (threads and words_in(each).startswith("[Threaded comment]")):
                sheet.comment(each.get("ref"), markup.comment(words_in(each)))
    kinds = (each.kind for each in archive.related(part).values())
    sheet.beside += [markup.unread(ATTACHED[kind]) for kind in kinds if kind in ATTACHED]
    for name in archive.parts_of(part, "drawing"):
        drawing, related = archive.xml(name), archive.related(name)
        for each in drawing.iterfind(".//{*}graphicData/*"):
            is_chart = each.tag.endswith("}chart")
            chart = is_chart and charts.text(archive, related, each, figures=False)
            sheet.beside.append(chart or markup.unread("drawing"))
        for each in drawing.iter("{*}pic"):
            described = attribute(each.find(".//{*}cNvPr"), "descr")
            sheet.beside.append(markup.unread("picture", described))
        shapes = (e for e in drawing.iter("{*}sp") if not e.getparent().tag.endswith("Fallback"))
        sheet.beside += [markup.text_box(words) for each in shapes if (words := words_in(each))]
