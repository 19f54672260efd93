"""Presentations, OpenDocument texts, RTF, HTML and images."""

import io

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from chordal_cluster.extraction import formats
from harness.files.office import open_document, text_style
from harness.files.pdf import image

CORRECTED = "~~500~~ 450 in 10⁻³ [Not read: hidden text]"


def test_a_presentation_keeps_its_slides_tables_notes_and_figures(read):
    deck, box = pptx.Presentation(), (0, 0, 900_000, 900_000)
    first, grid, last = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (1, 6, 6))
    first.shapes.title.text, line = "Prices", first.placeholders[1].text_frame.paragraphs[0]
    for words, style in (
        ("500", {"strike": "sngStrike"}),
        ("450 m", {"b": "1"}),
        ("2", {"baseline": "30000"}),
    ):
        (run := line.add_run()).text = words
        run._r.get_or_add_rPr().attrib.update(style)
    first.notes_slide.notes_text_frame.text = "Do not promise it."
    table = last.shapes.add_table(2, 3, *box).table
    for (y, x), words in {(0, 1): "Debit", (0, 2): "Credit", (1, 0): "Rent", (1, 2): "900"}.items():
        table.cell(y, x).text = words
    (data := CategoryChartData()).categories = ["May", "June"]
    data.add_series("Sold", [None, 7])
    last.shapes.add_chart(XL_CHART_TYPE.PIE, *box, data)
    last.shapes.add_group_shape().shapes.add_picture(io.BytesIO(image()), 0, 2_000_000)
    last._element.set("show", "0")
    for words, x, y in (
        ("$7M", 2, 1),
        ("Revenue", 0, 0),
        ("$9M", 0, 1),
        ("Cost", 2, 0),
        ("Old", 99, 0),
    ):
        grid.shapes.add_textbox(x * 10**6, y * 10**6, 10**6, 10**5).text = words
    deck.save(content := io.BytesIO())

    reading = read("a.pptx", content.getvalue())
    assert reading.text.split("\n\n") == [
        *("[Slide 1]\n## Prices", "- ~~500~~ 450 m²", "Speaker notes: Do not promise it."),
        *(
            "[Slide 2]\n| Revenue | Cost |\n| $9M | $7M |",
            "[Not read: shape off the slide]",
            "[Slide 3]\n|  | Debit | Credit |\n| Rent |  | 900 |",
        ),
        *("[Not read: chart]\nSold: June = 7", '[Not read: picture "image.png"]'),
    ]
    assert reading.warnings == [
        "Not read: 1 shape off the slide (slide 2).",
        *("Not read: 1 chart (slide 3).", "Not read: 1 picture (slide 3)."),
        "Hidden slides are read too: 3.",
    ]


def test_an_open_document_text_reads_as_it_is_shown(read):
    def span(style, words):
        return f'<text:span text:style-name="{style}">{words}</text:span>'

    styles = text_style("S", 'style:text-line-through-style="solid"')
    styles += text_style("U", 'style:text-position="super 58%"') + text_style(
        "H", 'text:display="none"'
    )
    styles += text_style("B", 'fo:font-weight="bold"')
    body = (
        "<office:forms><form:form>"
        '<form:text form:id="c" form:current-value="4250"/></form:form></office:forms>'
        "<draw:frame><draw:text-box><text:p>On the page</text:p></draw:text-box></draw:frame>"
        "<text:h>Terms</text:h>"
        f"<text:p>{span('S', 500)}{span('B', 450)} in 10{span('U', -3)} {span('H', 'x')}</text:p>"
        '<text:p>Sum<draw:control draw:control="c"/>'
        "<office:annotation><text:p>Why?</text:p></office:annotation></text:p>"
        '<text:p><draw:frame><draw:object xlink:href="./Object 1"/></draw:frame></text:p>'
    )
    footer, chart = (
        "<style:footer><text:p>IBAN 1</text:p></style:footer>",
        {"Object 1/content.xml": "<chart/>"},
    )
    assert read("a.odt", open_document("text", body, styles, footer, chart)).text.split("\n\n") == [
        *(
            "On the page",
            "# Terms",
            CORRECTED,
            "Sum 4250  [Comment: Why?]",
            "[Not read: chart]",
            "IBAN 1",
        )
    ]


def test_an_open_documents_clause_numbers_go_on_after_a_plain_paragraph(read):
    def clauses(depth, words, more=""):
        inner = f"<text:p>{words}</text:p>" if depth == 1 else clauses(depth - 1, words)
        return f"<text:list {more}><text:list-item>{inner}</text:list-item></text:list>"

    level = '<text:list-level-style-number text:level="{0}" text:display-levels="{0}" '
    level += 'style:num-format="1"/>'
    style = f'<text:list-style style:name="L">{level.format(1)}{level.format(2)}</text:list-style>'
    going_on = 'text:style-name="L" text:continue-numbering="true"'
    lists = (
        clauses(*each, going_on) for each in [(1, "Terms"), (2, "Loan"), (2, "Rate"), (1, "Law")]
    )
    text = read("a.odt", open_document("text", "<text:p>-</text:p>".join(lists), style)).text
    assert text.split("\n\n-\n\n") == ["1 Terms", "1.1 Loan", "1.2 Rate", "2 Law"]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"{\strike 500}{\b 450} in 10{\super -3} {\v x}", CORRECTED),
        (r"\b\i 10\super 2\nosupersub  m\b0", "10² m"),
        (r"{\f1 \'a3\'f3d\'9f} \u1513?", "Łódź ש"),
        (r"Rent\tab\tab 900", "Rent\t\t900"),
        (r"5 {\f2 m}g", "5 μg"),
        (r"{\listtext 1.01\tab}\ls1 Loan", "1.01 Loan"),
        (r"{\header Acme}Pay {\deleted never }now", "Acme\n\nPay now"),
        (r"Pay{\*\annotation \pard\plain Why?} now", "Pay [Comment: Why?] now"),
        (r"{\field{\*\fldinst{\*\formfield{\fftype2\ffres1{\*\ffl a}{\*\ffl b}}}}{\fldrslt}}", "b"),
        (r"\trowd\cellx1\cellx2\cellx3\intbl Rent\cell\cell 900\cell\row", "| Rent |  | 900 |"),
        (
            r"{\object{\*\objclass Excel.Sheet.8}{\result x}}",
            '[Not read: embedded object "Excel.Sheet.8"]',
        ),
        (r"{\pict\pngblip\bin3 }{\}a", "[Not read: picture]a"),
    ],
)
def test_rtf_reads_as_it_is_shown_under_any_name(read, source, shown):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset238 Arial;}{\f2\fcharset2 Symbol;}}"
    assert read("letter.doc", rf"{{\rtf1\ansi{fonts}{source}\par}}".encode()).text == shown


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<del>500</del>450 in 10<sup>-3</sup> <span hidden>x</span>", CORRECTED),
        (
            "<style>.was{text-decoration: line-through}</style><b class=was>500</b>450",
            "~~500~~ 450",
        ),
        (
            "<table><tr><td>Rent<td>900<td><tr><td>Rent<td><td>900",
            "| Rent | 900 |  |\n| Rent |  | 900 |",
        ),
        ("<table><tr><td rowspan=2>N<td>1<td>2<tr><td colspan=2>3", "| N | 1 | 2 |\n| N | 3 |  |"),
        (
            "<table><tr><td>Hello<td><table><tr><td>a<td>1<br>2</table></table>",
            "Hello\n\n| a | 1<br>2 |",
        ),
        ("<ol start=3><li>a<ol type=i><li>b</ol><li>c</ol>", "3. a\n  i. b\n4. c"),
        (
            "Sum<input value=5><input type=checkbox checked><select><option>a<option selected>b",
            "Sum 5 [x] b",
        ),
        ("<img alt=Sales src=a><img width=1 src=b>", '[Not read: picture "Sales"]'),
        ("<p>Bye</p></body></html>Scanned for viruses", "Bye\n\nScanned for viruses"),
        ("<style>#a .b{text-decoration:line-through}</style><p id=a><i class=b>5</i>4", "~~5~~ 4"),
        ("<style>.n::before{content:'-'}@media print{i{display:none}}</style><i class=n>75", "-75"),
        ("<p style='display:flex'><i>2</i><i>150</i>", "2 150"),
        (
            "<p style='display:grid;grid-template-columns:1fr 1fr'><i>a</i><i></i><i></i><i>9</i>",
            "| a |  |\n|  | 9 |",
        ),
        (
            "<table><tr><td hidden>7<td>Rent<td>900</table>",
            "[Not read: hidden text]\n| Rent | 900 |",
        ),
        ("450<blockquote>500</blockquote>", "450\n\n> 500"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "(1)/(2)"),
        ("<font>" * 300 + "deep", "deep"),
    ],
)
def test_html_reads_as_a_browser_shows_it(read, source, shown):
    assert read("a.html", source.encode()).text == shown


def test_each_page_of_a_scanners_tiff_can_be_shown(read):
    reading = read("scan.tif", content := image("TIFF", pages=2))
    assert reading.warnings[0].startswith("Not read: 2 scanned pages (page 1, page 2).")
    first, second = formats.images([(content, part.picture.page) for part in reading.parts])
    assert first != second and first[1] == "image/jpeg"
