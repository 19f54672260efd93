"""Checks a plan that comes with a job, so that what would fail in the supervisor fails at once."""

from datetime import UTC, datetime
from typing import Any

from chordal.service.new_jobs.new_job import CheckedJob
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import plan, size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.job import Job
from chordal_schemas.plan import EarlierRounds, PlannedSubtask
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import clip


def checked(given: Any, team: Team, limits: Limits) -> list[PlannedSubtask]:
    if isinstance(given, str):
        if given not in team.spec.plans:
            raise InputError(f'The team has no plan named "{clip(given, 100)}".')
        given = team.spec.plans[given].subtasks
    data = size_limits.plain(given, "The plan", size_limits.PLAN_BYTES)
    return plan.check(data, list(team.spec.workers), EarlierRounds(), limits.subtasks)


def check_filled_in(new: CheckedJob, team: Team) -> None:
    """With its `each` and `$goal`. A turn of a thread may get more files than it was given."""
    from chordal_supervisor.history import History
    from chordal_supervisor.items.expansion import Expansion

    shown = Job(
        id=new.job.id, team=team.name, state="pending", goal="", created_at=datetime.now(UTC)
    )
    job = StoredJob(
        shown=shown,
        ref=new.job,
        root=new.job,
        key="",
        chord=None,
        room=new.limits.subtasks,
        fatal=False,
        job_settings=new.job_settings,
        submission=new.submission,
        subtasks=[],
    )
    history = History(job, list(team.spec.workers))
    expansion = Expansion(history, new.files.tree, empty_list=True, empty_pattern=False)
    expansion.check(new.submission.plan or (), with_files=new.job_settings.thread is None)
