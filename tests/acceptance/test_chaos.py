"""A short seeded run of the chaos benchmark."""

import runpy
from pathlib import Path


def test_random_kills_and_freezes_lose_and_repeat_nothing(tmp_path):
    chaos = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "chaos.py"))
    found = chaos["run"](tmp_path, jobs=16, faults=8, seed=4)
    assert not any(found[name] for name in chaos["MUST_BE_ZERO"]), found
    assert found["jobs"] == 16
