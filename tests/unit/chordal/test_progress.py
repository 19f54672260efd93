from datetime import UTC, datetime

from chordal.cli.progress import Progress
from chordal_schemas.job import Group, Job, Usage


def test_the_bar_has_the_speed_the_time_left_and_the_spend():
    def job(done, failed):
        groups = [Group(id="rows", worker="reader", items=1000, done=done, failed=failed)]
        about = {"id": "j", "team": "t", "goal": "", "created_at": datetime.now(UTC)}
        return Job(state="running", groups=groups, usage=Usage(requests=9, usd=0.25), **about)

    progress = Progress()
    progress.lines(job(100, 0), now=0)
    assert progress.lines(job(498, 2), now=10) == [
        "rows █████░░░░░ 500 of 1,000, 2 failed, $0.25, 40 items/s, 12.5 s left"
    ]
