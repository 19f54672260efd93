from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from chordal_supervisor.notices.retries import Refused, decide


def test_the_waits_grow_with_jitter_for_about_three_days_and_then_end():
    waits = []
    while wait := decide(OSError(), "No.", len(waits)).retry_seconds:
        waits.append(wait)
    assert waits == sorted(waits)
    assert 3 <= sum(waits) / 86_400 < 4
    assert len({decide(OSError(), "No.", 5).retry_seconds for _ in range(5)}) > 1


@pytest.mark.parametrize(
    ("status", "header", "wait", "quiet"),
    [
        (429, "120", 120, 120),
        (503, " 120 ", 120, 120),
        (500, "120", 120, 0),
        (429, "9" * 400, 86_400, 86_400),
        (502, "", 1, 1),
        *((429, bad, 1, 1) for bad in ("soon", "-5", "nan", "²", "Wed, 21 Oct 2015 07:28:00 GMT")),
    ],
)
def test_retry_after_is_honoured_and_an_overloaded_receiver_is_left_alone(
    status, header, wait, quiet
):
    failure = decide(Refused(status, header), "No.", 0)
    assert wait <= failure.retry_seconds <= wait * 1.2
    assert failure.quiet_seconds == quiet


def test_retry_after_may_be_a_date():
    date = format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)
    assert Refused(429, date).retry_after == pytest.approx(7200, abs=600)
