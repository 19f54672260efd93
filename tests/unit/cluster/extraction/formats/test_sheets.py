"""A workbook's cells mean what they show, in each of its formats."""

import datetime
import io

import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Font

from chordal_cluster.extraction.formats.sheets import cells
from chordal_schemas.errors import Unreadable
from harness.files.office import open_document, text_style, workbook

VALUES = [datetime.date(2026, 3, 14), 0.07, 1230, 1234.567, -5, True]
STYLES = ["dd/mm/yyyy", "0%", "00000", "0.0", "[$€-407] 0.00", "General"]


def xlsx():
    def change(sheet):
        for cell, style in zip(sheet[3][1:], STYLES, strict=True):
            cell.number_format = style
        sheet["A3"], sheet["B4"] = "North", 500
        sheet["B4"].font = Font(strike=True)
        sheet["C4"] = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "-3"))
        sheet.merge_cells("A3:A4")
        sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True

    return workbook(change=change, Blank=[], Sales=[[None, "Title"], [], [None, *VALUES]])


def xls():
    book = xlwt.Workbook()
    book.add_sheet("Blank")
    (sheet := book.add_sheet("Sales")).write(0, 1, "Title")
    for x, (value, style) in enumerate(zip(VALUES, STYLES, strict=True), 1):
        sheet.write(2, x, value, xlwt.easyxf(num_format_str=style))
    sheet.write_merge(2, 3, 0, 0, "North")
    sheet.write(3, 1, 500, xlwt.easyxf("font: struck_out on"))
    sheet.write_rich_text(3, 2, ["10", ("-3", xlwt.easyfont("escapement superscript"))])
    sheet.row(3).hidden = sheet.col(2).hidden = True
    book.save(out := io.BytesIO())
    return out.getvalue()


def cell(shown="", attributes=""):
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def row(*inner, attributes=""):
    return f"<table:table-row {attributes}>{''.join(inner)}</table:table-row>"


def ods(*rows):
    def typed(shown, kind, value, name="value"):
        return cell(shown, f'office:value-type="{kind}" office:{name}="{value}"')

    rows = rows or [
        '<table:table-column table:number-columns-repeated="2"/>',
        '<table:table-column table:visibility="collapse"/>',
        row(cell(), cell("Title"), cell(attributes='table:number-columns-repeated="16000"')),
        row(cell()),
        row(
            cell("North", 'table:number-rows-spanned="2"'),
            typed("14.03.26", "date", "2026-03-14", "date-value"),
            *(typed("7%", "percentage", 0.07), typed("01230", "float", 1230)),
            *(typed("1234,6", "float", 1234.567), typed("-5,00 €", "currency", -5)),
            typed("WAHR", "boolean", "true", "boolean-value"),
        ),
        row(
            "<table:covered-table-cell/>",
            cell("500", 'table:style-name="S"'),
            cell('10<text:span text:style-name="U">-3</text:span>'),
            attributes='table:visibility="filter"',
        ),
        row(cell(), attributes='table:number-rows-repeated="1048000"'),
    ]
    styles = text_style("S", 'style:text-line-through-type="single"', "table-cell")
    styles += text_style("U", 'style:text-position="33% 58%"')
    table = f'<table:table table:name="Sales">{"".join(rows)}</table:table>'
    return open_document("spreadsheet", table, styles)


@pytest.mark.parametrize("make", [xlsx, xls, ods])
def test_every_format_reads_alike(read, make):
    reading = read(f"a.{make.__name__}", make())
    assert reading.text.splitlines() == [
        "# Sheet: Sales",
        "row 1: ,Title,,,,,",
        "row 3: North,2026-03-14,7%,01230,1234.567,-€5,TRUE",
        "row 4: North,~~500~~,10⁻³,,,,",
    ]
    assert reading.warnings == [
        'The sheet "Sales" has hidden rows, which are read too: 4.',
        'The sheet "Sales" has hidden columns, which are read too: C.',
    ]


def test_the_words_of_a_number_format_and_of_a_printed_header_are_told(read):
    def change(sheet):
        sheet.oddHeader.center.text, sheet.oddFooter.center.text = "In thousands", "Page &P"

    styles = dict.fromkeys(["A1", "A2"], '0.00 "Dr";0.00 "Cr"')
    reading = read("a.xlsx", workbook(styles=styles, change=change, Bank=[[900], [-900]]))
    assert reading.text.splitlines()[1:] == ["row 1: 900", "row 2: -900", "[Header: In thousands]"]
    assert reading.warnings[0].endswith('900 in column A with "Dr", -900 in column A with "Cr".')


def test_what_is_beside_the_cells_is_read_or_marked(read):
    def change(sheet):
        sheet["A1"].comment, sheet.sheet_state = Comment("Estimated", "Kim"), "hidden"
        sheet.add_chart(BarChart())

    content = workbook(
        change=change, First=[["a"]], Plan=[[0.1 + 0.2, "#DIV/0!", "=A1*2", "a,\nb"]]
    )
    reading = read("a.xlsx", content)
    assert reading.parts[1].text.splitlines()[1:] == [
        *('row 1: 0.3,#DIV/0!,=A1*2,"a, b"', "A1: [Comment: Estimated]", "[Not read: chart]")
    ]
    chart, formulas, hidden = reading.warnings
    assert chart == 'Not read: 1 chart (sheet "Plan").'
    assert "no saved value" in formulas and "is hidden" in hidden


@pytest.mark.parametrize(
    "source", ["name\tsum\nAnn\t5\n", "<html><table><tr><th>name<th>sum<tr><td>Ann<td>5</table>"]
)
def test_an_export_that_is_only_named_like_a_workbook_is_a_table_too(read, source):
    (grid,) = read("export.xls", source.encode("utf-16")).grids()
    assert grid.rows == [["name", "sum"], ["Ann", "5"]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: workbook({"XFD400": 1}, Sales=[["a"]]),
        lambda: workbook({"Z200000": 1}, Sales=[["a"]]),
        lambda: ods(
            row(
                cell("a", 'table:number-columns-repeated="9999"'),
                attributes='table:number-rows-repeated="999999999"',
            )
        ),
    ],
)
def test_a_sheet_that_spans_too_much_is_refused_before_it_fills_the_memory(read, make):
    with pytest.raises(Unreadable, match=r'sheet "Sales".*stray cells'):
        read("a.xlsx", make())


def test_the_limit_on_text_is_for_all_sheets_together(read, monkeypatch):
    monkeypatch.setattr(cells, "MOST_CHARACTERS", 10)
    with pytest.raises(Unreadable, match="over 10 characters"):
        read("a.xlsx", workbook(A=[["123456"]], B=[["123456"]]))
