"""If one of these fails, run `make lock`. Nothing else writes requirements.lock."""

import itertools
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.paths import ROOT

LINES = (ROOT / "requirements.lock").read_text().splitlines()
PINS = [Requirement(line) for line in LINES if not line.startswith("#")]


def test_it_holds_only_exact_versions_and_names_no_registry():
    assert [pin for pin in PINS if [each.operator for each in pin.specifier] != ["=="]] == []
    assert [line for line in LINES if "/" in line] == []


def test_it_pins_each_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    for wanted in map(Requirement, declared):
        name = canonicalize_name(wanted.name)
        versions = [each.version for pin in PINS if pin.name == name for each in pin.specifier]
        assert versions or name == "chordal", f"{name} is not pinned"
        assert all(wanted.specifier.contains(each, prereleases=True) for each in versions), wanted
