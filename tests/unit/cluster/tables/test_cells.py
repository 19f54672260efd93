import pytest

from chordal_cluster.tables import cells


@pytest.mark.parametrize(
    ("value", "condition", "is_met"),
    [
        ("Straße 5", "STRASSE", True),
        ("99", "> 100", False),
        (100.0, "=100", True),
        (-1, "<0", True),
        ("unknown", ">100", False),
        (None, "<100", False),
        (None, "=", True),
        (0, "=", False),
        ("a", "!=A", False),
        (True, "=yes", True),
        ("2027-01-04", ">= 2026-12-31", True),
        (12345678901234567891, "=12345678901234567890", False),
        ("123", "=00123", False),
        ("00123", "=123", False),
        ("100000", "=1E5", False),
        ("2026-01-15 09:00", "=2026-01-15", True),
        ("2026-01-15T09:00", ">2026-01-15", False),
        ("2026-01-15 09:00", "=15.01.2026 09:00", True),
        ("2026-01-15 09:00", ">=2026-01-15 09:00:00", True),
        ([{"name": "lamp"}], "lamp", True),
    ],
)
def test_a_condition_is_about_the_cell_as_it_is_shown(value, condition, is_met):
    assert cells.Column("a", [value]).meets(condition) == [is_met]


GERMAN = ["-5,00", "99,90", "1.234,50", "2.000,00"]
DOLLARS = ["($40.00)", "$95.00", "$1,200.00", "$2,500.00"]
DAYS = ["03.12.2025", "15.01.2026", "02.02.2026", "28.02.2026"]


@pytest.mark.parametrize(
    ("rising", "between"),
    [
        (["-2.5", 9, "10", " 1e3"], "9"),
        (GERMAN, "100"),
        (GERMAN, "1.000"),
        (GERMAN, "99.95"),
        (DOLLARS, "$100"),
        ([1, 2.5, 1000.5, 2500], "1,000 EUR"),
        (DAYS, "01.02.2026"),
        (DAYS, "2026-01"),
        (["2025-12-03", "2026-01-15", "2026-02-02", "2026-02-28"], "1 Feb 2026"),
        (["00002", "00009", "00010", "00100"], "9"),
    ],
)
def test_amounts_and_days_are_compared_by_value_however_they_are_written(rising, between):
    column = cells.Column("a", [rising[2], None, rising[0], rising[3], rising[1]])
    assert (column.order(False), column.order(True)) == ([2, 4, 0, 3, 1], [3, 0, 4, 2, 1])
    assert column.meets(f">{between}") == [True, False, False, True, False]


def test_what_could_be_read_two_ways_is_said():
    days, amounts = cells.Column("due", ["01/02/2026"]), cells.Column("total", [5])
    days.order(False)
    amounts.meets(">1.000")
    assert days.notes == ['In "due", "01/02/2026" is read with the month first.']
    assert amounts.notes == ['"1.000" is read as 1.0.']


@pytest.mark.parametrize(
    ("limit", "read_as"),
    [
        ("2026-02-15", None),
        ("15.02.2026", None),
        ("15/02/2026", None),
        ("01.02.2026", "2026-02-01"),
    ],
)
def test_a_typed_date_does_not_change_how_the_cells_are_read(limit, read_as):
    column = cells.Column("due", ["01/12/2026", "03/01/2026"])
    assert column.meets(f">{limit}") == [False, True]
    assert column.notes == [
        'In "due", "01/12/2026" is read with the month first.',
        *([f'"{limit}" is read as {read_as}.'] if read_as else []),
    ]


@pytest.mark.parametrize(("values", "limit"), [(DAYS, "31.02.2026"), (DOLLARS, "1k")])
def test_a_value_that_cannot_be_read_is_not_compared_as_a_word(values, limit):
    column = cells.Column("a", ["unknown", *values])
    assert not any(column.meets(f">{limit}"))
    assert column.notes == [f'"{limit}" cannot be read as a number or a date, so no row matches.']
    assert cells.Column("a", ["A1", "A3", 7, 8, 9]).meets(">A2") == [False, True, *[False] * 3]


def test_times_of_different_zones_are_in_their_true_order_and_keep_their_own_day():
    column = cells.Column("at", ["2026-01-16T01:00:00Z", "2026-01-16T03:00:00+09:00"])
    assert column.order(False) == [1, 0]
    assert column.meets("<2026-01-16T01:00+01:00") == [False, True]
    assert column.meets("=2026-01-16T10:00+09:00") == [True, False]
    assert (column.meets("=2026-01-16"), column.notes) == ([True, True], [])
    plain = cells.Column("at", ["2026-01-15 10:00"])
    assert plain.meets("=2026-01-15T12:00+02:00") == [True]
    assert plain.notes == ['In "at", a date or time with no zone is taken as UTC.']
    assert cells.Column("at", ["2026-13-45T01:00Z", "0001-01-01T00:00+09:00"]).order(False) == [
        1,
        0,
    ]


@pytest.mark.parametrize(("values", "limit"), [(DAYS, "31.01.2026"), (DOLLARS, "1000")])
def test_words_among_values_are_left_out_of_a_comparison_and_counted(values, limit):
    column = cells.Column("a", ["TBD", "on receipt", "ASAP", "", *values])
    assert column.meets(f">{limit}") == [False] * 6 + [True] * 2
    assert column.notes[0].startswith("Left out: 3 cells with something other than a")
    assert column.order(descending=True) == [7, 6, 5, 4, 0, 1, 2, 3]


def test_a_search_sees_values_and_not_their_json():
    assert cells.searched("Id", '{"name": "Caf\\u00e9 \\"A\\""}', "") == 'id\ncafé "a"'
