"""The tests stay easy to find."""

from harness.paths import ROOT

TESTS = ROOT / "tests"


def folders(under):
    return [each for each in under.glob("**/") if "__pycache__" not in each.parts]


def test_no_folder_of_tests_holds_more_than_twenty_files():
    sizes = {each: sum(path.is_file() for path in each.iterdir()) for each in folders(TESTS)}
    assert not {each: size for each, size in sizes.items() if size > 20}, "split it by subject"


def test_each_acceptance_test_is_in_the_folder_of_a_subject():
    assert not list(TESTS.glob("acceptance/*.py"))
