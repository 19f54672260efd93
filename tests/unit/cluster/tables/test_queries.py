"""The SQL tool reads a workspace's CSV and SQLite files, and nothing else."""

import csv
import re
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from chordal_cluster.tables.sql import queries
from chordal_schemas.errors import InputError
from harness.files.office import LOCKED, workbook


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.fixture
def ask(workspace, tmp_path_factory):
    def ask(query, path="", within=workspace, **how):
        folders = workspace.with_name("scratch"), tmp_path_factory.getbasetemp() / "tables"
        return queries.answer(within, path, query, *folders, **how)

    return ask


def database(path, script="CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)"):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_chinook_is_listed_and_joined(public_data, ask):
    chinook = public_data / "chinook"
    assert 'Chinook_Sqlite."Album" (Chinook_Sqlite.sqlite): "AlbumId" INTEGER' in ask(
        "", "", chinook
    )
    most = """SELECT Name, count(*) AS n FROM Artist JOIN Chinook_Sqlite.Album USING (ArtistId)
              GROUP BY 1 ORDER BY 2 DESC LIMIT 1;"""
    assert ask(most, within=chinook) == "Name,n\nIron Maiden,21\n[1 row]"
    cut = ask("SELECT TrackId FROM Track", within=chinook).splitlines()
    assert (len(cut), cut[-1][:20]) == (202, "[Cut after 200 rows.")


def test_the_hardware_table_has_numbers_where_its_file_does(public_data, ask):
    folder = public_data / "ai_hardware"
    with (folder / "ml_hardware.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    watts = [float(row["TDP (W)"]) for row in rows if row["TDP (W)"]]
    query = 'SELECT count(*), count("TDP (W)"), max("TDP (W)"), sum("TDP (W)") FROM ml_hardware'
    found = ask(query, within=folder).splitlines()[1].split(",")
    assert list(map(float, found)) == [169, len(watts), max(watts), sum(watts)]
    assert "infinite" in ask('SELECT avg("Price-performance") FROM ml_hardware', within=folder)


@pytest.mark.parametrize(
    "content",
    [
        "item,price\ncafé,1200.5\ntea,9\nmilk,\n".encode(),
        "item,price\r\ncafé,1200.5\r\n\r\n,\r\ntea,9\r\nmilk,N/A".encode("utf-8-sig"),
        "item\tprice\ncafé\t1200.5\ntea\t9\nmilk\n".encode("utf-16"),
        "item;price\ncafé;1.200,50 €\ntea;9 €\nmilk;-\n".encode("cp1252"),
        "sep=|\nitem|price|\ncafé|1 200,5|\ntea|9|\nmilk||\n".encode(),
        'Prices, 2026\n\nitem, price, note\ncafé, "$1,200.50",\ntea, $9,"a\nb"\nmilk,,\n'.encode(),
        "Prices,\nitem,price\ncafé,1210.5\ntea,(1)\nmilk,\n".encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(workspace, ask, content):
    (workspace / "2026 prices.csv").write_bytes(content)
    query = "SELECT min(item), sum(price), count(price), count(*) FROM _2026_prices"
    assert ask(query).splitlines()[1] == "café,1209.5,2,3"


def test_codes_stay_text_and_every_doubt_is_noted(workspace, ask):
    rows = ["zip;n;n;cost", *(f"0123{i};1.234;{i};$1" for i in range(5)), "Total;6.171;soon;€1"]
    (workspace / "a.csv").write_text("\n".join(rows))
    told = ask("SELECT * FROM a")
    assert told.splitlines()[:2] == ["zip,n,n_2,cost", "01230,1234,0,$1"]
    for note in ('"1.234" was read as 1234', 'such as "soon"', "mixes units", "be a total"):
        assert note in told
    assert "1.234" not in ask("SELECT zip FROM a")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a,b\n1,2\n3,4\nSmith, J,5\n", "a.csv:4: this row has 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "a.csv:3: a quote opens"),
        ("\n", "a.csv is empty"),
    ],
)
def test_a_broken_csv_is_named_with_its_line_and_spoils_no_other(workspace, ask, text, said):
    (workspace / "a.csv").write_text(text)
    (workspace / "good.csv").write_text("n\n1\n")
    with pytest.raises(InputError, match=re.escape(said)):
        ask("SELECT * FROM a")
    assert said in ask("")
    assert ask("SELECT n AS a FROM good") == "a\n1\n[1 row]"


def test_a_misspelt_column_is_an_error_and_not_a_sum_of_zero(workspace, ask):
    (workspace / "a.csv").write_text("unit price\n3\n")
    with pytest.raises(InputError, match="no such column: unit prize"):
        ask('SELECT sum("unit prize") FROM a')
    assert ask("""SELECT "unit price" "p", '"x"' AS q FROM a""").startswith("p,q\n3,")


def test_files_with_one_name_are_told_apart_and_joined(workspace, ask):
    for year in ("old", "new"):
        (workspace / year).mkdir()
        (workspace / year / "sales.csv").write_text(f"n,year\n2,{year}\n")
        database(workspace / f"{year}.db")
    query = "SELECT year FROM new_sales_csv JOIN old.t USING (n) JOIN new.t USING (n)"
    assert ask(query) == ask("SELECT year FROM sales", "new") == "year\nnew\n[1 row]"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "DROP TABLE a",
        "CREATE TEMP TABLE more (n)",
        "PRAGMA query_only=OFF",
        "ATTACH '{outside}/other.db' AS other",
        "VACUUM INTO '{outside}/copy.db'",
        "SELECT load_extension('{outside}/none')",
        "SELECT 1; DELETE FROM t",
    ],
)
def test_a_statement_that_writes_or_opens_a_file_is_refused(workspace, ask, query):
    database(workspace / "shop.db")
    database(workspace.with_name("other.db"))
    (workspace / "a.csv").write_text("n\n1\n")
    before = contents(workspace.parent)
    with pytest.raises(InputError, match=r"only reads|not authorized|one statement"):
        ask(query.format(outside=workspace.parent))
    assert contents(workspace.parent) == before


def test_no_path_or_link_leads_out_of_the_workspace(workspace, ask):
    outside = database(workspace.with_name("other.db"))
    (workspace / "link.db").symlink_to(outside)
    (workspace / "up").symlink_to(workspace.parent)
    for path in ("link.db", "up/other.db", "up", "../other.db", str(outside)):
        with pytest.raises(InputError, match="outside the workspace"):
            ask("SELECT * FROM t", path)
    with pytest.raises(InputError, match="no CSV or SQLite file"):
        ask("SELECT * FROM link.t")


def test_a_write_ahead_log_is_read_and_no_file_is_left_or_changed(workspace, ask):
    path = database(workspace / "shop.db", "PRAGMA journal_mode=WAL; CREATE TABLE t (n)")
    assert ask("SELECT count(*) AS n FROM t") == "n\n0\n[1 row]"
    assert list(workspace.iterdir()) == [path]
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("INSERT INTO t VALUES (1)")
        before = contents(workspace)
        assert ask("SELECT count(*) AS n FROM t") == "n\n1\n[1 row]"
        assert contents(workspace) == before


def test_an_endless_query_is_stopped_and_a_long_value_is_cut(workspace, ask):
    database(workspace / "shop.db")
    endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT {} FROM c"
    with pytest.raises(InputError, match="was stopped after"):
        ask(endless.format("count(*)"), seconds=0.05)
    told = ask(endless.format("hex(zeroblob(5000))"))
    assert "[Cut from 10,000 characters.]" in told
    assert "[Cut after 14 rows." in told
    assert ask("SELECT sum(value) AS n FROM json_each('[1, 2]')") == "n\n3\n[1 row]"


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d-%m-%Y", "%Y/%m/%d", "%Y-%-m-%-d"),
        *("%-d %b %Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %b %Y", "%Y年%-m月%-d日", "%d. %B %Y"),
    ],
)
def test_dates_in_any_usual_spelling_give_the_same_result_as_iso(workspace, ask, spelling):
    days = [date(2026, 11, 23), date(2025, 12, 1), date(2026, 3, 4)]
    cells = [f'"{day.strftime(spelling)}"' for day in days]
    (workspace / "a.csv").write_text("\n".join(["day", *cells, "N/A"]))
    result = "day\nNULL\n2025-12-01\n2026-03-04\n2026-11-23\n[4 rows]"
    assert ask("SELECT day FROM a ORDER BY day") == result


@pytest.mark.parametrize(
    ("content", "value", "note"),
    [
        ("d,n\n01/02/2026,1", "2026-01-02", "read with the month first"),
        ("d;n\n01/02/2026;1", "2026-02-01", "read with the day first"),
        ("d,e\n01/02/2026,13/02/2026", "2026-02-01", ""),
        ("d\n01.02.2026", "2026-02-01", ""),
        ("d\n02/02/2026", "2026-02-02", ""),
        ("d\n01/02/2026\n13/02/2026\n02/13/2026", "01/02/2026", "does not sort by date"),
        ("d\n3/14/2026 12:05 AM", "2026-03-14 00:05:00", ""),
        ("d\n14. März 2026", "2026-03-14", ""),
        ("d\nMar 2026", "2026-03", ""),
        ("d\n2026-03-14T10:00:00Z", "2026-03-14T10:00:00Z", ""),
        ("d\n31.02.2026" + "\n14 Mar 2026" * 4, "31.02.2026", "no date in 1 of its cells"),
        ("d\n1.2.10", "1.2.10", ""),
    ],
)
def test_a_date_gets_a_note_only_if_it_is_in_doubt(workspace, ask, content, value, note):
    (workspace / "a.csv").write_text(content)
    _, found, _, *notes = ask("SELECT d FROM a LIMIT 1").splitlines()
    assert (found, [note in each for each in notes]) == (value, [True] if note else [])


def test_each_sheet_is_a_table_and_joins_a_csv_file(workspace, ask):
    sales = [["Sales report"], [], ["id", "day", "price"], [1, date(2026, 3, 14), 1.234]]
    sales += [[2, "23.11.2026", "2,5"]]
    (workspace / "shop.xlsx").write_bytes(workbook(**{"2026 Q1": sales, "Staff": [["a"], ["b"]]}))
    (workspace / "~$shop.xlsx").write_bytes(b"\5owner")
    (workspace / "names.csv").write_text("id,name\n1,tea\n2,jam\n")
    assert [line.split()[0] for line in ask("").splitlines() if line[0] != "["] == [
        *("names", "shop_2026_Q1", "shop_Staff")
    ]
    joined = ask("SELECT name, day, price FROM shop_2026_q1 JOIN names USING (id)")
    assert joined.startswith("name,day,price\ntea,2026-03-14,1.234\njam,2026-11-23,2.5\n")
    with pytest.raises(InputError, match="shop_Staff"):
        ask("SELECT * FROM shop")


def test_a_locked_workbook_says_so_and_spoils_no_other_table(workspace, ask):
    (workspace / "n.xlsx").write_bytes(LOCKED)
    (workspace / "good.xlsx").write_bytes(workbook(Sheet1=[["n"], [1]], Sheet2=[]))
    with pytest.raises(InputError, match=r"n\.xlsx: it needs a password"):
        ask("SELECT * FROM n")
    assert ask("SELECT n FROM good") == "n\n1\n[1 row]"
    assert "needs a password" in ask("")


def test_a_sum_leaves_out_subtotals_and_a_second_table_has_its_own_name(workspace, ask):
    sales = [["Acme Ltd", "Sales report"], ["town", "sold"], ["Oslo", 1], ["Bodø", 2]]
    sales += [["North Total", 3], ["Nice", 4], ["South Total", 4], [], ["clerk", "pay"], ["Kim", 9]]
    (workspace / "shop.xlsx").write_bytes(workbook(Sales=sales))
    summed = ask("SELECT sum(sold) AS n FROM shop")
    assert summed.startswith("n\n7\n") and "shop from line 2, shop_2 from line 9" in summed
    assert ask("SELECT clerk FROM shop_2").startswith("clerk\nKim\n")


def test_a_file_is_read_once_for_all_queries_until_it_changes(workspace, ask, monkeypatch):
    (workspace / "a.csv").write_text("once\n1\n")
    first = ask("SELECT * FROM a")
    with monkeypatch.context() as patch:
        patch.setattr("chordal_cluster.extraction.reader.read", None)
        assert ask("SELECT * FROM a") == first
    (workspace / "a.csv").write_text("once\n2\n")
    assert ask("SELECT * FROM a") == "once\n2\n[1 row]"


@pytest.mark.parametrize(
    "cells", ["1.250,-|-50,-", "Rs. 1,250.00|Rs. -50", "1250円|▲50円", "$ 1,200.00|$ -"]
)
def test_amounts_add_up_as_each_country_writes_them(workspace, ask, cells):
    (workspace / "a.csv").write_text("\n".join(f'x,"{e}"' for e in ["n", *cells.split("|")]))
    assert ask("SELECT sum(n) FROM a").splitlines()[1] == "1200"


def test_a_sum_of_text_says_that_it_is_wrong(workspace, ask):
    (workspace / "a.csv").write_text('name,mass\na,"1,200 kg"\nb,300 kg\n')
    assert 'such as "1,200 kg", so that result is wrong' in ask('SELECT SUM("mass") FROM a')
    assert "wrong" not in ask("SELECT mass, count(name) FROM a")


def test_a_merged_key_holds_for_its_rows_and_a_merged_amount_counts_once(workspace, ask):
    def merge(sheet):
        sheet.merge_cells("A2:A3"), sheet.merge_cells("C2:C3")

    rows = [["order", "item", "fee"], [1001, "a", 5], [None, "b"]]
    (workspace / "a.xlsx").write_bytes(workbook(change=merge, Orders=rows))
    told = ask('SELECT "order", count(*), sum(fee) FROM a GROUP BY 1')
    assert told.splitlines()[1] == "1001,2,5" and "a number that spans rows" in told


def test_codes_that_a_sheet_holds_as_text_stay_text_but_amounts_add_up(workspace, ask):
    rows = [["clause", "sku", "phone", "fee"], ["1.1", "12E3", "+4812345678", "2.50"]]
    rows.append(["1.10", "14E2", "+4812345679", "4"])
    (workspace / "a.xlsx").write_bytes(workbook(Terms=rows))
    assert ask("SELECT * FROM a").splitlines()[1:3] == [
        "1.1,12E3,+4812345678,2.5",
        "1.10,14E2,+4812345679,4",
    ]
