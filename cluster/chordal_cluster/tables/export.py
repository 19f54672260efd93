"""Writes a table as CSV, JSON Lines or a workbook, a row at a time. No cell becomes a formula."""

import codecs
import contextlib
import csv
import datetime
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from chordal_cluster.store.rows import dumps
from chordal_schemas.errors import InputError
from chordal_schemas.text import as_text

Rows = Iterable[Sequence[Any]]
FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
SIGNED_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*%?|-")
PLAIN_NUMBER = re.compile(r"(?:-(?=.*[1-9]))?(?:0|[1-9][0-9]{0,10})(?:\.([0-9]{1,4}))?")
"""One that a spreadsheet can show just as it is written."""
DAY = re.compile(r"(?:19(?!00)|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}")
"""Spreadsheets disagree about days before March 1900."""
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
SHEET_ROWS, CELL_CHARACTERS = 2**20, 32_767
TYPED_BY = 2000
"""The first rows, which decide whether a column of text is numbers or dates."""
CUT = " [Cut: a cell holds no more. CSV has all of it.]"


def write(kind: str, columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    WRITERS[kind](columns, rows, file)


def _csv(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    def cell(value: Any) -> str:
        text = "" if value is None else as_text(value)
        is_formula = isinstance(value, str) and FORMULA.match(text)
        return f"'{text}" if is_formula and not SIGNED_NUMBER.fullmatch(text) else text

    writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\r\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)


def _json_lines(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    for row in rows:
        line = dumps(dict(zip(columns, row, strict=True)))
        # Some readers split lines at these too.
        file.write(re.sub("[\x85\u2028\u2029]", lambda e: f"\\u{ord(e[0]):04x}", line).encode())
        file.write(b"\n")


def _workbook(columns: Sequence[str], rows: Rows, file: IO[bytes]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> Any:
        text = NOT_XML.sub("\ufffd", text)
        if len(text) > CELL_CHARACTERS:
            text = text[: CELL_CHARACTERS - len(CUT)] + CUT
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"
        return made

    def cell(value: Any, is_numeric: bool, is_dated: bool) -> Any:
        is_exact = isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e15)
        if value is None or is_exact:
            return value
        if is_dated and (day := _day(value)):
            return day
        if not (number := is_numeric and isinstance(value, str) and PLAIN_NUMBER.fullmatch(value)):
            return text_cell(as_text(value)) if value != "" else None
        made = WriteOnlyCell(sheet, float(value) if number[1] else int(value))
        made.number_format = f"0.{'0' * len(number[1])}" if number[1] else "0"
        return made

    first = [*itertools.islice(rows := iter(rows), TYPED_BY)]
    numeric = [*map(_are_numbers, zip(*first, strict=True))]
    dated = [any(e) and all(map(_day, filter(None, e))) for e in zip(*first, strict=True)]
    for place in itertools.compress(itertools.count(1), dated):
        # In a column of the usual width, a date is shown as ####.
        sheet.column_dimensions[get_column_letter(place)].width = 12
    sheet.append([*map(text_cell, columns)])
    for line, row in enumerate(itertools.chain(first, rows), 2):
        if line > SHEET_ROWS:
            raise InputError(f"A sheet holds at most {SHEET_ROWS:,} rows. Choose CSV.")
        sheet.append([*map(cell, row, numeric, dated)])
    book.save(file)


def _day(value: Any) -> datetime.date | None:
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and DAY.fullmatch(value):
            return datetime.date.fromisoformat(value)
    return None


def _are_numbers(column: Sequence[Any]) -> bool:
    """Codes are not: postcodes of which some start with 0, or versions such as 1.1 and 1.10."""
    texts = {each for each in column if each and isinstance(each, str)}
    return all(map(PLAIN_NUMBER.fullmatch, texts)) and len({*map(float, texts)}) == len(texts)


WRITERS: dict[str, Callable[[Sequence[str], Rows, IO[bytes]], None]] = {
    "csv": _csv,
    "jsonl": _json_lines,
    "xlsx": _workbook,
}
