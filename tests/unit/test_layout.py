"""The tests stay easy to find."""

import pytest

from harness.paths import ROOT

TESTS = ROOT / "tests"


def folders(under):
    return [each for each in under.glob("**/") if "__pycache__" not in each.parts]


def test_no_folder_of_tests_holds_more_than_twenty_files():
    sizes = {each: sum(path.is_file() for path in each.iterdir()) for each in folders(TESTS)}
    assert not {each: size for each, size in sizes.items() if size > 20}, "split it by subject"


def test_each_acceptance_test_is_in_the_folder_of_a_subject():
    assert not list(TESTS.glob("acceptance/*.py"))


@pytest.mark.parametrize("kind", ["unit", "integration"])
def test_the_folders_of_the_tests_of_one_module_mirror_the_source(kind):
    for folder in {each.parent for each in TESTS.glob(f"{kind}/*/**/test_*.py")}:
        package, *inside = folder.relative_to(TESTS / kind).parts
        source = ROOT / package / ("" if package == "chordal" else f"chordal_{package}")
        assert any(source.joinpath(*inside).glob("*.py")), f"{folder} mirrors no package"
