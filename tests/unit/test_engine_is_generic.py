"""Evals, the test kit and kinds of worker each have a room, and the engine names none of them."""

import re

import pytest

from harness.paths import ROOT

ENGINE = [
    p for part in ("cluster", "supervisor", "worker_pool") for p in ROOT.glob(f"{part}/**/*.py")
]


@pytest.mark.parametrize(
    "pattern",
    [
        r"(settings|job)\.eval\b|model_override|is_solo|fake_tools|is_scripted",
        r"""\.kind (==|!=|in|not in) \(?"(agent|function|command|team)\"""",
    ],
)
def test_the_engine_has_no_branch_on_evals_tests_or_a_workers_kind(pattern):
    assert ENGINE
    assert [path.name for path in ENGINE if re.search(pattern, path.read_text())] == []
