"""A PDF reads as its pages look."""

import io

import pypdf
import pytest
from PIL import Image

from chordal_cluster.extraction import formats
from chordal_schemas.errors import Unreadable
from harness.files.pdf import LOGO, SCAN, pdf, rows, text

HEADER = ["Item", "Debit", "Credit"]


@pytest.fixture
def body(read):
    return lambda *pages, **more: read("a.pdf", pdf(*pages, **more)).parts[-1].body


def cells(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


@pytest.mark.parametrize("row", [["Rent", "900", ""], ["Rent", "", "900"], ["Rent", "EUR 9", "-"]])
@pytest.mark.parametrize("shift", [0, 60], ids=["under its header", "set to the right"])
def test_a_number_keeps_its_column(body, row, shift):
    page = rows(HEADER) + rows(row, columns=(50, 200 + shift, 300 + shift), top=686)
    assert [*map(cells, body(page).split("\n"))] == [HEADER, row]


def test_a_table_reads_by_rows_however_it_was_drawn(body):
    table = [HEADER, ["Rent", "900", ""], ["Refund", "", "45"]]
    by_column = "".join(
        rows(*([row[i]] for row in table), columns=[50 + 150 * i]) for i in (2, 0, 1)
    )
    turned = f"0 1 -1 0 792 0 cm {rows(*table)}"
    typed = "".join(
        text(50, 700 - 12 * n, f"{a:9}{b:8}{c}", font="Mono") for n, (a, b, c) in enumerate(table)
    )
    for page, more in (
        (by_column, ""),
        (turned.replace("792 0 cm", "750 0 cm"), "/Rotate 90"),
        (typed, ""),
    ):
        assert [*map(cells, body(page, page=more).split("\n"))] == table


def test_a_table_keeps_its_columns_on_a_page_that_leaves_one_empty(body):
    first = rows(HEADER, [f"Card ending 1234{' and so on' * 6}"], ["Rent", "900"])
    first += rows(["Rate", "Limit", "Fees"], ["2", "500", "0"], columns=(120, 250, 450), top=650)
    second = rows(["Refund", "", "45"], ["Gift", "", "5"])
    assert cells(body(first, second).split("\n")[0]) == ["Refund", "", "45"]


def test_a_header_may_have_two_lines_or_stand_upright_and_a_currency_may_stand_apart(body):
    amounts = rows(["Rent", "$", "900"], columns=(50, 200, 260), top=672)
    two_lines = rows(["", "Money", "Money"], ["Item", "out", "in"])
    assert cells(body(two_lines + amounts).split("\n")[2]) == ["Rent", "$ 900", ""]
    upright = "".join(
        f"BT /Sans 9 Tf 0 1 -1 0 {x} 712 Tm ({e}) Tj ET " for x, e in [(208, "A"), (308, "B")]
    )
    lines = body(upright + rows(["Dental", "", "X"], ["Travel", "X"])).split("\n")
    assert [*map(cells, lines)] == [["", "A", "B"], ["Dental", "", "X"], ["Travel", "X", ""]]


def test_a_hyphen_at_a_lines_end_goes_only_in_a_document_that_splits_words(body):
    assert body(rows(["They re-"], ["sign it"])) == "They re-sign\nit"
    assert body(rows(["Due pay-"], ["ment is a payment"])) == "Due payment\nis a payment"


def test_a_drawn_tick_is_read_and_text_that_nobody_sees_is_marked(body):
    boxes = "50 698 10 10 re S 50 678 10 10 re S 52 683 m 54 680 l 58 686 l S "
    labels = text(65, 700, "Full") + text(65, 680, "Part") + "1 g " + text(50, 600, "999")
    assert body(boxes + labels).split("\n") == [
        "[ ] Full",
        "",
        "[x] Part",
        "[Not read: hidden text]",
    ]


def test_a_rule_or_a_line_of_dots_parts_two_cells(body):
    tight = rows(["2", "pens"], ["3", "inks"], columns=(50, 59)) + "57.3 670 m 57.3 715 l S"
    assert cells(body(tight).split("\n")[0]) == ["2", "pens"]
    assert body(text(50, 700, f"Rent {'.' * 60} 900")) == "Rent  900"


def test_two_columns_of_prose_are_read_one_after_the_other(body):
    left, right = ([f"and the {side} side goes on, line {n}" for n in range(4)] for side in "LR")
    page = rows(*zip(left), columns=[50]) + rows(*zip(right), columns=[320])
    assert body(page).split("\n") == [*left, "", *right]


def test_powers_and_corrections_read_as_they_look(body):
    power = text(50, 700, "10") + text(61.2, 704, "-3", size=7)
    struck = text(50, 650, "500450") + "50 653 m 66.6 653 l S "
    underlined = text(50, 600, "due") + "50 598.5 m 67 598.5 l S"
    assert body(power + struck + underlined).split("\n\n") == ["10⁻³", "~~500~~ 450", "due"]
    assert body(text(50, 700, "500450", size=36) + "2.5 w 50 710 m 110 710 l S") == "~~500~~ 450"
    crossed = "/Subtype/StrikeOut/Rect[49 698 67 710]/Contents(Too much)/T(Kim)"
    assert (
        body(text(50, 700, "500"), annotations=[crossed]) == "~~500~~\n[Comment by Kim: Too much]"
    )


def test_text_that_was_painted_over_is_left_out_with_a_warning(read):
    page = (
        rows(["500"], ["a month, in euros"]) + "1 g 48 697 30 13 re f 0 g " + text(50, 700, "450")
    )
    reading = read("a.pdf", pdf(page))
    assert reading.parts[0].body == "450\na month, in euros" and reading.parts[0].picture
    assert "painted over" in reading.warnings[0]


def test_a_forms_values_stand_by_their_labels(body):
    def field(y, entries):
        return f"/Subtype/Widget/Rect[150 {y - 4} 250 {y + 12}]{entries}"

    labels = text(50, 700, "Amount") + text(50, 600, "Paid") + text(50, 500, "Plan")
    fields = [
        field(700, "/FT/Tx/T(f1)/V(4250.00)"),
        field(600, "/FT/Btn/T(f2)/V/Yes/AS/Yes/AP<</N<</Yes 3 0 R>>>>"),
        field(500, "/FT/Ch/Ff 131072/T(f3)/V(g)/Opt[[(s)(Silver)][(g)(Gold)]]"),
        field(400, "/FT/Tx/T(f4)/TU(Signed at)/V(Oslo)"),
        "/Subtype/FreeText/Rect[150 300 250 312]/Contents(Typed in)",
    ]
    assert [*filter(None, body(labels, annotations=fields).split("\n"))] == [
        *("Amount  4250.00", "Paid  [x]", "Plan  Gold", 'Oslo (field "Signed at")', "Typed in")
    ]


def test_right_to_left_text_is_in_reading_order(body):
    # As drawn, from the left: the currency, the number, then the word for price.
    drawn = text(50, 700, "AB 1,250.50 CDEF", font="Other")
    assert body(drawn, unicode="חשריחמ") == "מחיר 1,250.50 שח"


def test_scanned_pages_are_named_and_can_be_shown(read):
    content = pdf(text(50, 700, "Terms"), SCAN, SCAN + text(50, 20, "Scanned by a phone"), "")
    reading = read("a.pdf", content)
    assert reading.text.startswith("[Page 1]\nTerms\n\n[Page 2]\n[Not read: scanned page]")
    assert [bool(part.picture) for part in reading.parts] == [False, True, True, False]
    assert reading.warnings[0].startswith("Not read: 2 scanned pages (page 2, page 3).")
    ((shown, kind),) = formats.images([(content, 2)])
    assert (Image.open(io.BytesIO(shown)).getpixel((9, 9)), kind) == ((128,) * 3, "image/jpeg")


def test_a_scan_with_recognised_text_is_read_with_a_warning(read):
    layer = "3 Tr " + rows(*[["words that a scanner has recognised"]] * 9)
    reading = read("a.pdf", pdf(f"{SCAN} {layer}"))
    assert reading.text.count("recognised") == 9 and not reading.parts[0].picture
    assert "OCR" in reading.warnings[0]


@pytest.mark.parametrize(
    ("drawn", "marker"),
    [
        (LOGO, "picture"),
        (
            "".join(f"{100 + 30 * n} 100 20 {40 + 25 * n} re f " for n in range(2)),
            "drawing or chart",
        ),
        ("100 100 m 150 180 l 200 130 l 250 220 l S", "drawing or chart"),
        (text(50, 600, r"\001\002\003\004"), "badly encoded page"),
        ("0.9 g 40 690 500 25 re f 0 g 40 680 m 540 680 l S", None),
    ],
)
def test_what_is_not_text_leaves_a_marker_and_a_warning(read, drawn, marker):
    reading = read("a.pdf", pdf(f"{drawn} {text(50, 700, 'Sales rose.')}"))
    assert "Sales rose." in reading.text
    assert (f"[Not read: {marker}]" in reading.text) == bool(marker) == bool(reading.warnings)


def test_a_pdfs_attachment_is_read_and_a_locked_pdf_says_so(read):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.add_attachment("invoice.xml", b"<total>5</total>")
    writer.write(content := io.BytesIO())
    assert read("a.pdf", content.getvalue()).text.endswith('"invoice.xml"]\n\n<total>5</total>')
    writer.encrypt("secret")
    writer.write(content := io.BytesIO())
    with pytest.raises(Unreadable, match="needs a password"):
        read("a.pdf", content.getvalue())
