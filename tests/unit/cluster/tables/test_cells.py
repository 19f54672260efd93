import json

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
        ([{"name": "lamp"}], "lamp", True),
    ],
)
def test_a_condition_is_about_the_cell_as_it_is_shown(value, condition, is_met):
    assert cells.meets(json.dumps({"a": value}), "a", condition) is is_met


def test_numbers_sort_as_numbers_even_as_text():
    keys = [cells.sort_key(json.dumps(each), "") for each in ("-2.5", 9, "10", " 1e3")]
    assert keys == [-2.5, 9, 10, 1000]


def test_a_search_sees_values_and_not_their_json():
    assert cells.searched("Id", '{"name": "Caf\\u00e9 \\"A\\""}', "") == 'id\ncafé "a"'
