"""YAML is read as version 1.2 says, within limits, and each mistake has its line."""

import pytest

from chordal_cluster.extraction.data_files import DataFile, parse_yaml
from chordal_schemas.errors import InputError

LAUGHS = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("[no, 007, 12:30, 2026-01-01]", ["no", "007", "12:30", "2026-01-01"]),
        ("[1_000, 1e3, True, ~, '1', !!str 1]", [1000, 1000.0, True, None, "1", "1"]),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("- &a {x: 1, y: 1}\n- {y: 2, <<: *a}", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ("a: 1\n---\n", {"a": 1}),
    ],
)
def test_values_mean_what_they_look_like(text, data):
    assert parse_yaml("a.yaml", text) == data


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a: 1\na: 2", '2: the key "a" is repeated'),
        ("a: 1\n---\nb: 2", "2: a second document"),
        ("a: 1\nb: &b [*b]", r"2: \*b refers to no anchor"),
        ("a: 1\nb: !python/object x", "2: tags"),
        ("a:\n\tb: 1", "2: not valid YAML.*not tabs"),
        pytest.param("[" * 102, "1: nested deeper", id="depth"),
        pytest.param(LAUGHS, "7: holds more than the limit", id="aliases"),
    ],
)
def test_a_mistake_is_refused_with_its_line(text, error):
    with pytest.raises(InputError, match=f"^a.yaml:{error}"):
        parse_yaml("a.yaml", text)


def test_a_missing_value_has_the_line_of_what_should_hold_it():
    document = DataFile("a.yaml", "a: 1\nb:\n  - x\n  - c: 1\n", None)
    assert document.where(("b", 1, "missing")) == "a.yaml:4"
