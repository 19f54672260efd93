"""A workbook of Excel 2003 or earlier, through xlrd."""

import contextlib
import datetime
import io
import re
from typing import Any

import xlrd

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats import cell_values
from chordal_cluster.extraction.formats.containers import LOCKED
from chordal_cluster.extraction.formats.sheets import cells
from chordal_cluster.extraction.formats.sheets.cells import Workbook
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable

OBJECT = re.compile(rb"(?s)\x5d\0..\x15\0\x12\0([\5\x08\x0b\x0c])\0")
"""The record of something drawn over a sheet, with its type. xlrd passes over these."""
TEXT_OBJECT = re.compile(rb"(?s)\xb6\x01\x12\0.{10}(?!\0\0)")
"""That of the words in a text box, or in a comment."""
OBJECTS = {5: "chart", 8: "picture", 11: "form control", 12: "form control"}


def read(content: bytes) -> Reading:
    options = {"formatting_info": True, "ragged_rows": True, "on_demand": True}
    try:
        source = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), **options)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(LOCKED) from None
        raise
    book = Workbook()
    for number in range(source.nsheets):
        found = source.sheet_by_index(number)
        sheet = book.sheet(found.name, bool(found.visibility))
        for y in range(found.nrows):
            sheet.add(y + 1, [_text(source, found, y, x) for x in range(found.row_len(y))])
        sheet.merged = [(top + 1, bottom, left) for top, bottom, left, _ in found.merged_cells]
        sheet.hidden_rows = {y + 1 for y, row in found.rowinfo_map.items() if row.hidden}
        sheet.hidden_columns = {x for x, column in found.colinfo_map.items() if column.hidden}
        for (y, x), note in found.cell_note_map.items():
            sheet.comment(f"{cells.column_name(x)}{y + 1}", markup.comment(note.text))
        source.unload_sheet(number)
    reading = book.reading()
    drawn = [OBJECTS[kind[0]] for kind in OBJECT.findall(content)]
    comments = sum(len(sheet.beside) for sheet in book.sheets)
    drawn += ["text frame"] * (len(TEXT_OBJECT.findall(content)) - comments)
    markers = "\n".join(map(markup.unread, drawn))
    reading.parts += [Part(markers)] if markers else []
    return reading


def _text(book: Any, sheet: Any, y: int, x: int) -> str:
    kind, value = sheet.cell_type(y, x), sheet.cell_value(y, x)
    if value == "":
        return ""
    look = book.xf_list[sheet.cell_xf_index(y, x)]
    style = getattr(book.format_map.get(look.format_key), "format_str", None) or ""
    if kind == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code.get(value, "#N/A")
    elif kind == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif kind == xlrd.XL_CELL_DATE:
        with contextlib.suppress(OverflowError, ValueError):
            is_time = 0 <= value < 1 or re.search(r"(?i)\[[hms]+]", style)
            as_date = xlrd.xldate_as_datetime(value, book.datemode)
            value = datetime.timedelta(days=value) if is_time else as_date
    if not (runs := sheet.rich_text_runlist_map.get((y, x))):
        words = cell_values.shown(value, style)
        return markup.struck(words) if _font(book, look.font_index).struck_out else words
    runs, pieces = [(0, look.font_index), *runs], []
    for (start, index), (end, _) in zip(runs, [*runs[1:], (None, 0)], strict=True):
        font = _font(book, index)
        place = font.escapement
        pieces.append(markup.styled(value[start:end], place == 1, place == 2, font.struck_out))
    return cell_values.shown(markup.joined(pieces))


def _font(book: Any, index: int) -> Any:
    return book.font_list[index] if index < len(book.font_list) else xlrd.formatting.Font()
