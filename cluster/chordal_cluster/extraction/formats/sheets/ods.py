"""An OpenDocument spreadsheet, a row at a time."""

import datetime
import re

from lxml import etree

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import cell_values, open_document
from chordal_cluster.extraction.formats.archive import XML_OPTIONS, Archive, Element, attribute
from chordal_cluster.extraction.formats.open_document import Style
from chordal_cluster.extraction.formats.sheets import cells
from chordal_cluster.extraction.formats.sheets.cells import Workbook
from chordal_cluster.extraction.reading import Reading
from chordal_cluster.extraction.tables.numbers import Exact
from chordal_schemas.size_limits import MB

MOST_XML_BYTES = 256 * MB
"""A cell takes four times the XML that it does in .xlsx."""
MOST_COLUMNS = 2**14
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
SUMMING = re.compile(r"of:=(?:SUM\(|SUBTOTAL\(\d+;)\[\.([A-Z]+)\d+:\.\1\d+]\)")
DURATION = re.compile(r"(-?)P(?:(\d+)D)?T(\d+)H(\d+)M([\d.]+)S")


def read(content: bytes) -> Reading:
    return _Reader(open_document.opened(content, MOST_XML_BYTES)).read()


class _Reader:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._book = archive, Workbook()
        self._styles: dict[str, Style] = {}
        self._hidden_styles: set[str] = set()
        self._line = 0
        self._column_styles: list[str] = []

    def read(self) -> Reading:
        tags = ["{*}style", *(TABLE + e for e in ("table", "table-column", "table-row", "shapes"))]
        source = self._archive.open("content.xml")
        for event, each in etree.iterparse(
            source, ("start", "end"), tag=tags, huge_tree=True, **XML_OPTIONS
        ):
            match event, each.tag.removeprefix(TABLE):
                case "start", "table":
                    is_hidden = each.get(f"{TABLE}style-name") in self._hidden_styles
                    self._sheet = self._book.sheet(each.get(f"{TABLE}name", ""), is_hidden)
                    self._line, self._column_styles = 0, []
                case "end", "table-column":
                    self._add_columns(each)
                case "end", "table-row":
                    self._add_rows(each)
                    each.clear()
                case "end", "shapes":
                    self._add_drawn(each)
                case "end", tag if tag.endswith("}style"):
                    name = attribute(each, "name")
                    self._styles[name] = open_document.style_of(each.find("{*}text-properties"))
                    if attribute(each.find("{*}table-properties"), "display") == "false":
                        self._hidden_styles.add(name)
        return self._book.reading()

    def _add_columns(self, column: Element) -> None:
        start = len(self._column_styles)
        times = min(int(column.get(f"{TABLE}number-columns-repeated", 1)), MOST_COLUMNS - start)
        self._column_styles += [column.get(f"{TABLE}default-cell-style-name", "")] * times
        if column.get(f"{TABLE}visibility", "visible") != "visible":
            self._sheet.hidden_columns.update(range(start, start + times))

    def _add_rows(self, element: Element) -> None:
        row: list[str] = []
        x, first = 0, self._line + 1
        for cell in element:
            times = min(int(cell.get(f"{TABLE}number-columns-repeated", 1)), MOST_COLUMNS - x)
            if cell.tag == f"{TABLE}table-cell" and (words := self._text(cell, x)):
                row += [""] * (x - len(row)) + [words] * times
                if (height := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
                    self._sheet.merged.append((first, first + height - 1, x))
                formula = SUMMING.fullmatch(cell.get(f"{TABLE}formula", ""))
                if formula and formula[1] == cells.column_name(x):
                    self._sheet.grid.summing.add(first)
            for each in cell.iterchildren(f"{OFFICE}annotation"):
                self._sheet.comment(f"{cells.column_name(x)}{first}", open_document.comment(each))
            self._add_drawn(cell)
            x += times
        self._line += int(element.get(f"{TABLE}number-rows-repeated", 1))
        for line in range(first, self._line + 1) if row else []:
            self._sheet.add(line, list(row))
            if element.get(f"{TABLE}visibility", "visible") != "visible":
                self._sheet.hidden_rows.add(line)

    def _text(self, cell: Element, x: int) -> str:
        words = _meant(cell, open_document.text_of(cell, self._styles).strip())
        style = cell.get(f"{TABLE}style-name") or "".join(self._column_styles[x : x + 1])
        return markup.struck(words) if self._styles.get(style, Style()).is_struck else words

    def _add_drawn(self, parent: Element) -> None:
        for shape in parent.iterchildren(f"{DRAWING}*"):
            if (found := next(shape.iter("{*}object", "{*}object-ole"), None)) is not None:
                marker = open_document.object_marker(self._archive, found)
                self._sheet.beside.append(marker or markup.unread("equation"))
            elif words := open_document.words_in(shape):
                self._sheet.beside.append(markup.text_box(words))
            elif (found := next(shape.iter("{*}image", "{*}control"), None)) is not None:
                is_picture = found.tag.endswith("image")
                self._sheet.beside.append(
                    markup.unread("picture" if is_picture else "form control")
                )


def _meant(cell: Element, shown: str) -> str:
    """The cell's whole value, which the text that it shows may round, or write in a local way."""
    kind = cell.get(f"{OFFICE}value-type")
    if kind in ("float", "currency", "percentage") and not shown.startswith(("#", "Err:")):
        if re.fullmatch("0[0-9][-0-9]*", shown):
            return Exact(shown)
        words = re.sub(r'[-+]?\d[\d.,\s]*(E[-+]?\d+)?|"', "", shown)
        style = "0%" if kind == "percentage" else f'0"{words}"'
        return cell_values.number(float(cell.get(f"{OFFICE}value")), style)
    if kind == "date":
        written = cell.get(f"{OFFICE}date-value")
        return re.sub(r"(T00:00:00)?(\.\d+)?$", "", written).replace("T", " ")
    if kind == "time" and (found := DURATION.fullmatch(cell.get(f"{OFFICE}time-value", ""))):
        sign, days, hours, minutes, seconds = found.groups("0")
        span = datetime.timedelta(int(days), float(seconds), minutes=int(minutes), hours=int(hours))
        return cell_values.shown(-span if sign else span)
    if kind == "boolean":
        return str(cell.get(f"{OFFICE}boolean-value")).upper()
    return shown or str(cell.get(f"{OFFICE}string-value", ""))
