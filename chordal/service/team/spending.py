"""What a team has spent, day by day. Deleting a job does not change it."""

from datetime import UTC, datetime, timedelta

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.backlog import ClusterLoad
from chordal_cluster.store.rows import EPOCH
from chordal_schemas.operations import DaySpent


async def by_day(cluster: ClusterHandle, days: int) -> list[DaySpent]:
    """Oldest first, up to today."""
    totals = await ClusterLoad(await cluster.connection()).totals(cluster.team.name)
    today = (datetime.now(UTC) - EPOCH).days

    def of(day: int) -> DaySpent:
        usd, tokens = totals[f"nano:{day}"] / 1e9, totals[f"tokens:{day}"]
        return DaySpent(day=(EPOCH + timedelta(day)).date(), usd=usd, tokens=tokens)

    return [of(day) for day in range(today - days + 1, today + 1)]
