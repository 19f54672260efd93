import re
from dataclasses import dataclass
from typing import Annotated

import pytest

from chordal_cluster.store import fields


@pytest.mark.parametrize(
    "values",
    [
        {"error": "", "attempt": 0, "fatal": True},
        {"output": False, "input": "7"},
        {"output": [], "lineage": [1], "higher_limits": {"usd": 2.5}, "spec": {}},
    ],
)
def test_a_subtasks_fields_come_back_as_they_were_written(values):
    row = {name: str(text) for name, text in fields.write(fields.SubtaskFields, **values).items()}
    assert fields.read(fields.SubtaskFields, row) == values


def test_what_is_false_or_empty_is_not_stored_since_a_script_would_take_it_for_true():
    stored = fields.write(fields.SubtaskFields, fatal=False, changed=[], changes=None)
    assert not any(stored.values())


def test_one_line_gives_a_new_field_to_the_scripts_that_read_copy_and_drop_it(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Scored(fields.SubtaskFields):
        score: Annotated[int | None, fields.FORKED, fields.RESULT] = None

    monkeypatch.setattr(fields, "SubtaskFields", Scored)
    lists = re.findall(r"local (\w+) = .*'score'", fields.as_lua())
    assert sorted(lists) == ["SUBTASK_FIELDS", "SUBTASK_FORKED", "SUBTASK_RESULT"]


def test_a_new_field_keeps_a_zero_and_an_explicit_false():
    @dataclass
    class Scored:
        ratio: float | None = None
        passed: bool | None = None

    values = {"ratio": 0.0, "passed": False}
    assert fields.read(Scored, fields.write(Scored, **values)) == values
