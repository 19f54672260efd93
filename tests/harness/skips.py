"""With --fail-skipped, as in CI, a test may skip only for what nobody could install."""

import pytest

NOT_THIS_PLATFORM = "this platform cannot run it"
NO_PUBLIC_DATA = "the public test data is not beside the checkout, in ../shared/data"


def _failed_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith((NOT_THIS_PLATFORM, NO_PUBLIC_DATA)):
            report.outcome = "failed"
            report.longrepr = f"It must run here, but was skipped: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))
