import itertools
from datetime import UTC, datetime

import pytest

from chordal_schemas.team.schedule import ScheduleSpec

NIGHTLY = ScheduleSpec(cron="30 2 * * *", timezone="Europe/Berlin")


def utc(month, day, hour=0, minute=0):
    return datetime(2026, month, day, hour, minute, tzinfo=UTC)


@pytest.mark.parametrize(
    ("after", "ticks"),
    [
        (utc(3, 28), [utc(3, 28, 1, 30), utc(3, 29, 1), utc(3, 30, 0, 30)]),
        (utc(10, 24), [utc(10, 24, 0, 30), utc(10, 25, 0, 30), utc(10, 26, 1, 30)]),
        (utc(10, 25, 1, 10), [utc(10, 26, 1, 30)]),
    ],
    ids=["the hour is left out", "the hour comes twice", "from within its second time"],
)
@pytest.mark.parametrize("seconds", ["", "0 ", "15 "])
def test_a_daily_job_runs_once_on_the_days_when_the_clocks_change(after, ticks, seconds):
    spec = ScheduleSpec(cron=seconds + NIGHTLY.cron, timezone=NIGHTLY.timezone)
    expected = [each.replace(second=int(seconds or 0)) for each in ticks]
    assert list(itertools.islice(spec.ticks_after(after), len(ticks))) == expected


def test_only_the_latest_missed_tick_counts():
    assert NIGHTLY.latest_tick(utc(1, 1), utc(6, 10, 12)) == utc(6, 10, 0, 30)
    assert NIGHTLY.latest_tick(utc(6, 10, 0, 30), utc(6, 10, 12)) is None
    assert ScheduleSpec(cron="* * * * * *").latest_tick(utc(1, 1), utc(12, 1)) == utc(12, 1)
