"""CI cannot pass by skipping."""

import pytest

from harness import skips

TESTS = """
import pytest
from harness import skips

@pytest.fixture
def browser():
    pytest.skip("there is no browser")

def test_in_a_fixture(browser): ...

def test_in_the_test():
    pytest.skip("there is no browser")

@pytest.mark.skipif(True, reason="there is no browser")
def test_by_a_mark(): ...

@pytest.mark.skipif(True, reason=f"{skips.NOT_THIS_PLATFORM}: it needs Linux")
def test_of_another_platform(): ...

def test_of_public_data():
    pytest.skip(skips.NO_PUBLIC_DATA)
"""


@pytest.fixture
def outcomes(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return lambda text: pytester.runpytest(pytester.makepyfile(text), plugins=[skips])


def test_a_skip_fails_unless_the_platform_or_the_public_data_is_the_reason(outcomes):
    ran = outcomes(TESTS)
    ran.assert_outcomes(failed=1, errors=2, skipped=2)
    assert "It must run here, but was skipped: there is no browser" in ran.outlines


def test_so_does_the_skip_of_a_whole_module(outcomes):
    outcomes("import pytest; pytest.importorskip('not_installed')").assert_outcomes(errors=1)
