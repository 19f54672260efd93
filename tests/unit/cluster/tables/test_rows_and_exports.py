import csv
import datetime
import io
import itertools
import random

import openpyxl
import pytest

from chordal_cluster.tables import export, rows
from chordal_schemas.errors import InputError

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\n=1", "-1+cmd|' /C calc'!A0"]


def written(kind, cells):
    export.write(kind, ["=name"], ([each] for each in cells), file := io.BytesIO())
    return file.getvalue()


def test_no_text_in_csv_starts_a_formula_and_numbers_stay_as_they_are():
    text = written("csv", [*FORMULAS, "-3.50", -3, "a=b"]).decode()
    found = [cell for [cell] in csv.reader(io.StringIO(text, newline=""))]
    assert found == [*(f"'{each}" for each in ["=name", *FORMULAS]), "-3.50", "-3", "a=b"]


def test_a_workbook_has_no_formula_and_loses_no_digit():
    kept = [*FORMULAS, "#N/A", "007", "4111111111111111", "1e5", "+4915112345678"]
    content = written("xlsx", [*kept, 10**17 + 1, "a\0b", "x" * 40_000])
    cells = next(openpyxl.load_workbook(io.BytesIO(content)).active.columns)
    assert {each.data_type for each in cells} == {"s"}
    assert [each.value for each in cells[1:-1]] == [*kept, str(10**17 + 1), "a\ufffdb"]
    assert len(cells[-1].value) == 32_767 and cells[-1].value.endswith(export.CUT)


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["12.50", "3"], [12.5, 3]), (["1.10", "1.1"], None), (["01234", "12345"], None)],
)
def test_a_column_of_text_becomes_numbers_only_if_it_holds_no_codes(cells, values):
    sheet = openpyxl.load_workbook(io.BytesIO(written("xlsx", cells))).active
    assert [value for [value] in sheet.values][1:] == (values or cells)


def test_a_column_of_days_becomes_dates_and_any_other_stays_text():
    def values(*cells):
        sheet = openpyxl.load_workbook(io.BytesIO(written("xlsx", cells))).active
        return [value for [value] in sheet.values][1:]

    assert values("2026-03-14", None)[0] == datetime.datetime(2026, 3, 14)
    for other in ("2026-02-30", "1899-01-01", "soon"):
        assert values("2026-03-14", other) == ["2026-03-14", other]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("My kettle leaks\nIt is broken", "was taken for the header"),
        ("Ann,My kettle leaks\nBob,Refund me", "was taken for the header"),
        ("Leak,urgent\nDent,low\nFire,urgent", "was taken for the header"),
        ('id\ttext\n1\t"Great\n2\tok\n3\tIt is 12"\n4\td', "A quote opens on line 2"),
        ('id,text,by\n1,"Great,Ann\n2,It is 12",Bo\n3,d,Cy', "A quote opens on line 2"),
    ],
)
def test_a_row_that_may_have_been_lost_gets_a_warning(text, why):
    [warning] = rows.read("a.csv", text.encode()).warnings
    assert why in warning


@pytest.mark.parametrize(
    "text",
    [
        "name,What did you like?\nAnn,The lid",
        'id,text\n1,"Dear all,\nit leaks, badly\nAnn"\n2,b',
        "id,price,rate\n1,25,30\n2,25,30\n3,25,30\n4,25,30",
    ],
)
def test_an_ordinary_table_gets_no_warning(text):
    assert rows.read("a.csv", text.encode()).warnings == []


def test_a_lone_column_typed_with_no_quotes_keeps_its_commas_and_every_row():
    chance = random.Random(27)
    for size, share in itertools.product([1, 30, 200], [0.01, 0.1, 0.5, 0.9]):
        ends = ["", ", please", ", sorry, again", " at 1,200 watts"]
        chosen = chance.choices(ends, [3 * (1 - share), share, share, share], k=size)
        lines = [f"Kettle {n} leaks{end}" for n, end in enumerate(chosen)]
        found = rows.read("a.csv", "\n".join(["text", *lines]).encode())
        assert (found.rows, found.warnings) == ([{"text": each} for each in lines], [])


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.jsonl", b'{"a": 1}\n\n{"a": 2', "a.jsonl:3: this line is not JSON"),
        ("a.jsonl", b'{"a": 1}\n[1]', "a.jsonl:2: a row should be an object"),
        ("a.csv", b'a,b\n1,"2\n3,4\n', "a.csv:2"),
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"1," * 5_000_001, "limit of 5,000,000 values"),
    ],
    ids=["cut", "no object", "open quote", "empty", "too many"],
)
def test_a_table_that_cannot_be_read_names_the_cause(name, content, why):
    with pytest.raises(InputError, match=why):
        rows.read(name, content)


@pytest.mark.parametrize("columns", [["text"], ["text", "category"], ["id", "text"]])
def test_no_row_of_public_questions_is_lost_or_taken_for_a_header(public_data, columns):
    with (public_data / "banking77/test.csv").open(newline="") as file:
        every = [{"id": str(n)} | row for n, row in enumerate(csv.DictReader(file))]
    chance = random.Random(1)
    for size in [*[1, 2, 3, 10, 60] * 20, len(every)]:
        given = [{n: row[n].strip() for n in columns} for row in chance.sample(every, size)]
        writer = csv.DictWriter(text := io.StringIO(), columns)
        writer.writeheader()
        writer.writerows(given)
        assert rows.read("a.csv", text.getvalue().encode()).rows == given
