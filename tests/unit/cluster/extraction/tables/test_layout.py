"""A table is found as a person finds it, whatever stands around it."""

import random

import pytest

from chordal_cluster.extraction.tables import csv_file, layout, totals


def found(text):
    """Rows are parted by " / ", and an empty row is written as a dot."""
    lines = ["" if line == "." else line for line in text.split(" / ")]
    tables = layout.tables(csv_file.parse("\n".join(lines)))
    for each in tables:
        totals.leave_out(each, ".")
    return tables


def written(table):
    return " / ".join(",".join(row).strip(",") for row in [table.header, *table.rows])


SALES = "name,qty,price / Ann,1,5 / Bob,2,7"
WORDS = "name,city,job / Ann,Paris,cook / Bob,Rome,vet"


@pytest.mark.parametrize("table", [SALES, WORDS, "sku,lbs,psi / a,1,5 / b,2,7"])
@pytest.mark.parametrize(
    "above",
    [
        "Sales report",
        "Sales report,, / .",
        "Acme Ltd,Sales report,",
        "Acme Ltd,,Printed 14 March",
        "Printed,2026-03-14,",
        "Account:,12345, / Holder:,Ann Lee, / Balance:,100.50,",
        "Account,Current / Currency,EUR / .",
        "Acme Ltd / Sales,First quarter / .",
        "# exported, by hand",
        "Acme Ltd,Sales report,Page one / .",
    ],
)
def test_titles_are_not_the_header_and_the_note_quotes_them(above, table):
    (only,) = found(f"{above} / {table}")
    assert written(only) == table
    assert above.split(",")[0].split(" / ")[0] in only.notes[0]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Acme Ltd,Sales report / name,total / Ann,5", "name,total / Ann,5"),
        ("Acme Ltd,Sales report / sku,lbs / a,5", "sku,lbs / a,5"),
        ("Details,Figures / name,total / Ann,5 / Bob,6", "name,total / Ann,5 / Bob,6"),
        ("Sales,Outlook / region,2025,2026 / N,5,6", "region,2025,2026 / N,5,6"),
        (", ,Sales / . / ,,name,qty / ,,Ann,1 / ,,Bob,2", "name,qty / Ann,1 / Bob,2"),
        ("name,qty,mass / ,pcs,(kg) / Ann,1,5 / Bob,2,6", "name,qty,mass / Ann,1,5 / Bob,2,6"),
        (
            ",2025,,2026, / name,Q1,Q2,Q1,Q2 / a,1,2,3,4",
            "name,2025 Q1,2025 Q2,2026 Q1,2026 Q2 / a,1,2,3,4",
        ),
        ("name,Sales, / ,net,gross / a,1,2 / b,3,4", "name,Sales net,Sales gross / a,1,2 / b,3,4"),
        ("name,Sales, / name,net,gross / a,1,2", "name,Sales net,Sales gross / a,1,2"),
        ("Ann,x,5 / Bob,y,6", " / Ann,x,5 / Bob,y,6"),
        ("Log / 1,2 / 3,4", " / 1,2 / 3,4"),
        ("a,1 / b,2 / c,absent / d,4", " / a,1 / b,2 / c,absent / d,4"),
        (f"{SALES} / . / Source: our books / Unaudited", SALES),
        (f"{SALES} / . / Notes: / {' / '.join(['Some prices are old'] * 9)}", SALES),
        ("Sales / name, qty / Ann, 1 / Bob, 2", "name,qty / Ann,1 / Bob,2"),
        (f"```csv / {SALES} / ```", SALES),
        (f"{SALES} / name,qty,price / Cy,3,9", f"{SALES} / Cy,3,9"),
        (
            "Income / item,sum / a,1 / . / Costs / item,sum / b,2",
            "item,sum,section / a,1,Income / b,2,Costs",
        ),
    ],
)
def test_the_real_header_and_rows_are_found(text, wanted):
    assert [*map(written, found(text))] == [wanted]


@pytest.mark.parametrize(
    "text",
    [
        "name,total,, / Ann,5,, / Bob,6,,",
        "name,total,, / Ann,5,late,call her / Bob,6,x,y",
        "name,city,, / Ann,Paris,late,call her",
        "sku,lbs / a,absent / b,6 / c,7",
        "Customer name,Amount due / Ann,absent / Bob,6 / Cy,7",
        "Given names,Home town / Ann,Paris / Bob,Rome",
        "name,total / Ann,pending / Bob,n/a / Cy,7",
        "field,meaning / name,What a person is called / date,When it was",
        ",total / Ann,5 / Bob,6",
        "region,2025,2026 / North,5,6",
        "region,2026-01-31,2026-02-28 / North,5,6",
        "name,born / Ann,1990 / Bob,1991",
        "name / Ann / Bob",
        "Task,Done / Send email,No / Call bank,Yes",
        "Field,Meaning / id,Customer id / name,Customer name",
        "Style,36,38,40,42 / Shirt,5,6,7,9",
        "name,Q1,Q2 / Ann,1,2 / . / Cat,sick,sick / Dan,5,6 / Eve,7,9",
        "id,name,sum / 1,Ann,40 / 2,Bob,25 / 3,,17",
        "kind,sum / Monthly,500 / Monthly,500 / Lump sum,1000",
        "name,qty,price / a,1,3 / b,2,4 / Gel Total,3,9 / c,1,5 / Gel Total,8,9",
        "in,sum,,out,cost / a,1,,c,5 / b,2,,d,6 / Total,3,,e,7",
        "a,b / x,y,z / x,y / x,y / x,y,z",
        "name,qty / Ann,1 / . / Bob,2 / . / Cy,3 / . / Dee,4",
        "name,qty / Ann,1 / Bob,2 / . / Cy,3 / Dee,4",
        f"{WORDS} / . / Cy,, / Di,, / Ed,, / Flo,, / Gus,, / Hal,,",
        "name,qty / Fruit, / fig,1 / Nuts, / pecan,2",
        "name,net,,gross,tax / Ann,1.5,,2.5,3.5 / Bob,4.5,,1.5,6.5",
        "name,qty / Shell,5 / Total SA,5 / BP,9",
    ],
)
def test_a_plain_table_is_left_as_it_is(text):
    rows = [row.strip(",") for row in text.split(" / ") if row != "."]
    assert [*map(written, found(text))] == [" / ".join(rows)]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"{SALES} / . / city,staff / Rome,4", [SALES, "city,staff / Rome,4"]),
        (f"{SALES} / . / Offices / . / city,staff / Rome,4", [SALES, "city,staff / Rome,4"]),
        (f"{SALES} / Offices / city,staff / Rome,4", [SALES, "city,staff / Rome,4"]),
        (f"item,cost / a,1 / b,2 / . / {SALES}", ["item,cost / a,1 / b,2", SALES]),
        (f"{SALES} / . / {WORDS}", [SALES, WORDS]),
        (f"{WORDS} / . / {SALES}", [WORDS, SALES]),
        ("a,b,,city,staff / x,1,,Rome,4 / y,2,,,", ["a,b / x,1 / y,2", "city,staff / Rome,4"]),
        ("a,b,,a,b / x,1,,y,2", ["a,b / x,1", "a,b / y,2"]),
    ],
)
def test_two_tables_on_one_sheet_are_kept_apart(text, wanted):
    assert [*map(written, found(text))] == wanted


@pytest.mark.parametrize(
    "text",
    [
        "a,b / x,1 / y,2 / . / Rates, / z,19 / w,5",
        "a,b,,c,d / x,1,,y,2 / z,3,,w,4",
        "a,b / x,y / z,w / . / c,d / p,q",
    ],
)
def test_where_it_may_be_two_tables_a_note_says_so(text):
    (only,) = found(text)
    assert "another table may start" in only.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        "a,1 / b,2 / North Total,3 / c,4 / South Total,4",
        "a,1 / b,2 / Total North,3 / c,4 / Subtotal,4 / Grand total:,7",
        "Total,7 / a,1 / b,2 / c,4",
        "a,1 / b,2 / c,4 / . / Razem,7.00",
        "a,1 / b,2 / c,4 / ,7",
        "a,1 / b,2 / ,3 / c,4 / ,4 / All,7",
        "a,1 / b,2 / c,4 / 合计,7",
    ],
)
def test_rows_that_add_up_others_are_left_out(rows):
    (only,) = found(f"name,sum / {rows}")
    assert written(only) == "name,sum / a,1 / b,2 / c,4"
    assert "were left out" in only.notes[-1]


@pytest.mark.parametrize("total", ["99", "=SUM(B2:B3)"])
def test_a_total_that_does_not_add_up_stays_with_a_note(total):
    (only,) = found(f"name,sum / a,1 / b,2 / Total,{total}")
    assert len(only.rows) == 3
    assert only.notes[0].endswith(
        f'may be a total, to leave out of sums: "Total {total}" on line 4.'
    )


def test_subtotals_under_any_label_get_a_note_from_their_arithmetic():
    (only,) = found("name,sum / North,30 / a,10 / b,20 / South,7 / c,7 / Company,37")
    assert "some are subtotals" in only.notes[0] and '"Company 37" on line 7' in only.notes[1]


def test_no_cell_of_any_grid_is_lost():
    chance, cells = (
        random.Random(26),
        ["", "", "", "name", "a b", "Total", "x:", "1", "2026", "2.5"],
    )
    for _ in range(400):
        width = chance.randint(1, 6)
        rows = [chance.choices(cells, k=width) for _ in range(chance.randint(1, 9))]
        tables = layout.tables(csv_file.parse("sep=,\n" + "\n".join(map(",".join, rows))))
        kept = [row for e in tables for row in [e.header, *e.rows, *(row for _, row in e.around)]]
        words = " ".join(" ".join(row) for row in kept)
        assert all(cell in words for row in rows for cell in row), rows
