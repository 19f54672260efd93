"""An indexed table gives whole rows, with the names of their columns."""

import pytest

from chordal_cluster.search import file_passages
from chordal_schemas.errors import Unreadable
from harness.files.office import workbook

ROWS = [["name", "note"], *([f"chip{n}", f"Fast. Made in {n}."] for n in range(200))]


def passages_of(name, content):
    return file_passages.read(name, content)[0]


def saved(delimiter):
    return "\r\n".join(map(delimiter.join, ROWS))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.csv", lambda: saved(",").encode()),
        ("a.CSV", lambda: saved(";").encode("utf-8-sig")),
        ("a.tsv", lambda: saved("\t").encode("utf-16")),
        ("a.xlsx", lambda: workbook(Chips=ROWS)),
    ],
)
def test_every_row_is_whole_and_named_and_a_passage_knows_its_line(name, make):
    found = passages_of(name, make())
    assert [row for each in found for row in each.text.split("\n")] == [
        f"name: {chip} | note: {note}" for chip, note in ROWS[1:]
    ]
    assert len(found) > 1
    assert all(each.text.startswith(f"name: chip{each.line - 2} ") for each in found)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('Stock,,\n\na,b,c\nx,"y\nz",\n', "Stock\na: x | b: y z"),
        ("a,b\nx,y\nx,y\nx,y,z\n", "a: x | b: y\na: x | b: y\na: x | b: y | z"),
        ("1,2\n3,4\n", "1 | 2\n3 | 4"),
        ("a,b\n", "a | b"),
        ('a,b\nx,"y\n', 'a,b\nx,"y'),
    ],
)
def test_an_untidy_table_loses_no_text(content, text):
    assert [each.text for each in passages_of("a.csv", content.encode())] == [text]


def test_each_piece_of_a_very_long_row_says_whose_it_is():
    found = passages_of("a.csv", f"name,text\nAda,{'word ' * 3000}".encode())
    assert len(found) > 1
    assert {(each.text[:9], each.line) for each in found} == {("name: Ada", 2)}


def test_a_workbook_that_holds_a_private_key_is_skipped():
    rows = [["-----BEGIN {} KEY-----".format("RSA PRIVATE")], ["madeupfortest"]]
    with pytest.raises(Unreadable, match="private key"):
        passages_of("a.xlsx", workbook(Keys=rows))
