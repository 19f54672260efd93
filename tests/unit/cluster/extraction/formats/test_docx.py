"""A Word document reads as Word shows it."""

import pytest

from harness.files.office import document, paragraph, run
from harness.files.pdf import image


@pytest.fixture
def text(read):
    return lambda *blocks, **parts: read("A.DOCX", document(*blocks, **parts)).text


def cell(text, properties=""):
    return f"<tc><tcPr>{properties}</tcPr>{paragraph(text)}</tc>"


def field(data, result=""):
    marks = [f'<r><fldChar w:fldCharType="{each}"/></r>' for each in ("separate", "end")]
    start = f'<r><fldChar w:fldCharType="begin"><ffData>{data}</ffData></fldChar></r>'
    return f"{start}<r><instrText>FORM</instrText></r>{marks[0]}{result}{marks[1]}"


def test_headings_notes_margins_and_comments_are_kept_but_not_deleted_text(read):
    reading = read(
        "a.docx",
        document(
            paragraph("Terms", "H1"),
            f"<p><del><r><delText>Never</delText></r></del><ins>{run('Pay')}</ins>"
            '<r><footnoteReference w:id="4"/><commentReference w:id="1"/></r></p>',
            footnotes=f'<footnote w:id="4">{paragraph("In 30 days.")}</footnote>',
            comments=f'<comment w:id="1" w:author="Kim">{paragraph("Too soon?")}</comment>',
            header=paragraph("Acme Ltd"),
            footer=paragraph("IBAN 123"),
        ),
    )
    assert reading.text.split("\n\n") == [
        *("Acme Ltd", "# Terms", "Pay[^1] [Comment by Kim: Too soon?]"),
        *("IBAN 123", "[^1]: In 30 days."),
    ]
    assert reading.warnings == ["It has tracked changes, and is read as if all were accepted."]


def test_every_value_of_a_table_keeps_its_column(text):
    rows = [
        "<tr>" + cell("North", '<vMerge w:val="restart"/>') + cell("1") + cell("2") + "</tr>",
        f"<tr>{cell('', '<vMerge/>')}{cell('3')}{cell('4')}</tr>",
        f'<tr><trPr><gridBefore w:val="2"/></trPr>{cell("900")}</tr>',
        f"<tr><tc><tbl><tr>{cell('in')}{cell('it')}</tr></tbl></tc>{cell('')}{cell('5')}</tr>",
        f"<tr><trPr><del/></trPr>{cell('gone')}</tr>",
        "<sdt><sdtContent><tr>"
        + cell("Sum", '<gridSpan w:val="2"/>')
        + cell("a|b")
        + "</tr></sdtContent></sdt>",
    ]
    assert text(f"<tbl>{''.join(rows)}</tbl>").split("\n") == [
        *("| North | 1 | 2 |", "| North | 3 | 4 |", "|  |  | 900 |"),
        *(r"| \| in \| it \| |  | 5 |", r"| Sum |  | a\|b |"),
    ]


def test_clauses_have_the_numbers_that_word_gives_them(text):
    def level(n, style, pattern, more=""):
        inner = f'<start w:val="1"/><numFmt w:val="{style}"/><lvlText w:val="{pattern}"/>{more}'
        return f'<lvl w:ilvl="{n}">{inner}</lvl>'

    def clause(words, depth, listed=1):
        return paragraph(
            words, properties=f'<numPr><ilvl w:val="{depth}"/><numId w:val="{listed}"/></numPr>'
        )

    levels = level(0, "upperRoman", "Article %1") + level(1, "decimal", "%1.%2", "<isLgl/>")
    levels += level(2, "lowerLetter", "(%3)") + level(3, "decimalZero", "%4.")
    restart = '<lvlOverride w:ilvl="0"><startOverride w:val="7"/></lvlOverride>'
    lists = "".join(
        f'<num w:numId="{n}"><abstractNumId w:val="0"/>{more}</num>'
        for n, more in enumerate(["", "", restart], 1)
    )
    styled = '<style w:type="paragraph" w:styleId="A"><pPr>{}</pPr></style>'
    found = text(
        *(paragraph("Terms", "A"), clause("Loan", 1), paragraph("Costs", "A"), clause("Fees", 1)),
        *(clause("Interest", 1, listed=2), clause("daily", 2), clause("rate", 3)),
        *(clause("Law", 0, listed=3), paragraph("End", "A"), clause("Notices", 1)),
        numbering=f'<abstractNum w:abstractNumId="0">{levels}</abstractNum>{lists}',
        styles=styled.format('<numPr><numId w:val="1"/></numPr>'),
    )
    assert found.split("\n\n") == [
        *("Article I Terms", "1.1 Loan", "Article II Costs", "2.1 Fees", "2.2 Interest"),
        *("(a) daily", "01. rate", "Article VII Law", "Article VIII End", "8.1 Notices"),
    ]


@pytest.mark.parametrize(
    ("inner", "shown"),
    [
        (f'<fldSimple w:instr="MERGEFIELD a">{run("€40")}</fldSimple>', "€40"),
        (field("<textInput/>", run("€40")), "€40"),
        (
            field(
                '<ddList><result w:val="1"/><listEntry w:val="a"/><listEntry w:val="b"/></ddList>'
            ),
            "b",
        ),
        (field('<checkBox><default w:val="0"/><checked/></checkBox>'), "[x]"),
        (field('<checkBox><default w:val="0"/></checkBox>'), "[ ]"),
        (
            f"<sdt><sdtPr><dropDownList/></sdtPr><sdtContent>{run('Gold')}</sdtContent></sdt>",
            "Gold",
        ),
        (
            f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{run('Pick')}</sdtContent></sdt>",
            "[Not filled in] Pick",
        ),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>a</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
            r"$\frac{a}{2}$",
        ),
        (run("500", "<strike/>") + run("450"), "~~500~~ 450"),
        (run("500", '<rStyle w:val="Old"/>') + run("450", "<b/><i/>"), "~~500~~ 450"),
        (run("10") + run("-3", '<vertAlign w:val="superscript"/>'), "10⁻³"),
        (run("10") + run("-3", '<position w:val="8"/>'), "10⁻³"),
        (run("2") + run("n", '<rStyle w:val="Up"/>'), "2^(n)"),
        (run("1") + run("st", '<rStyle w:val="Up"/>'), "1st"),
        (run("CO") + run("2", '<vertAlign w:val="subscript"/>'), "CO₂"),
        (run("5 ") + run("m", '<rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<r><sym w:font="Wingdings" w:char="F0FE"/><noBreakHyphen/><t>5</t></r>', "☑-5"),
        ("<r><t>2</t><tab/><tab/><t>150</t></r>", "2\t\t150"),
        ('<fldSimple w:instr="AUTONUMLGL"/>', '[Not read: field "AUTONUMLGL"]'),
        (run("pay me", "<vanish/>"), "[Not read: hidden text]"),
        (run("שלום 450", "<rtl/>"), "שלום 450"),
        (
            '<r><object><o:OLEObject ProgID="Excel.Sheet.12"/></object></r>',
            '[Not read: embedded object "Excel.Sheet.12"]',
        ),
    ],
)
def test_what_stands_in_a_line_reads_as_it_is_shown(text, inner, shown):
    looks = {"Old": "<dstrike/>", "Up": '<vertAlign w:val="superscript"/>'}
    styles = "".join(
        f'<style w:type="character" w:styleId="{name}"><rPr>{look}</rPr></style>'
        for name, look in looks.items()
    )
    assert (
        text(f"<p>{run('Pay ')}{inner}{run(' today')}</p>", styles=styles) == f"Pay {shown} today"
    )


def test_a_chart_leaves_a_marker_and_its_figures_under_their_own_labels(read):
    def points(**values):
        return "".join(f'<c:pt idx="{i[1]}"><c:v>{v}</c:v></c:pt>' for i, v in values.items())

    series = f"<c:cat>{points(p0='May', p1='June')}</c:cat><c:val>{points(p1=7)}</c:val>"
    drawing = '<a:graphicData><c:chart r:id="chart.xml"/></a:graphicData>'
    chart = f"<c:chart><c:title><a:t>Sales</a:t></c:title><c:ser>{series}</c:ser></c:chart>"
    reading = read("a.docx", document(f"<p><r><drawing>{drawing}</drawing></r></p>", chart=chart))
    assert reading.text == '[Not read: chart "Sales"]\nSeries: June = 7'
    assert reading.warnings == ["Not read: 1 chart."]


def test_a_document_that_is_only_a_picture_can_be_shown(read):
    pasted = '<p><r><drawing><a:blip r:embed="image.png"/></drawing></r></p>'
    reading = read("a.docx", document(pasted, files={"image.png": image()}))
    assert (reading.text, reading.parts[-1].picture.content) == ("[Not read: picture]", image())


def test_an_inserted_page_and_text_in_an_unknown_element_are_not_lost(text):
    page = {"aFChunk.html": "<p>From a <s>web</s>page</p>"}
    found = text(
        '<altChunk r:id="aFChunk.html"/>', f"<novel>{paragraph('Odd')}</novel>", files=page
    )
    assert found.startswith("From a ~~web~~ page\n\n[Elsewhere") and found.endswith("Odd")
