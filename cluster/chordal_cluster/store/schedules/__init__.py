"""Which ticks of a team's schedules have been dealt with, and how."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from chordal_cluster.store.jobs import Tick
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import moment


@dataclass(frozen=True)
class StoredSchedule:
    tick: datetime
    """The last that was dealt with, or when the schedule was first seen."""
    last: datetime | None
    job: str | None
    """The last tick that started a job, and that job."""
    skipped: int
    problem: str | None


async def read(
    connection: Connection, team: str, clocks: Mapping[str, str]
) -> tuple[dict[str, StoredSchedule], datetime]:
    """Takes each schedule's `Tick.clock`. Also returns the time by Redis's clock."""
    row = await connection.run("schedules/read", team=team)
    found = {
        name: StoredSchedule(
            moment(row.get(f"tick:{name}:{clock}", row["now"])),
            moment(row.get(f"last:{name}")),
            row.get(f"job:{name}"),
            int(row.get(f"skipped:{name}", 0)),
            row.get(f"problem:{name}"),
        )
        for name, clock in clocks.items()
    }
    return found, moment(row["now"])


async def start(connection: Connection, team: str, clocks: dict[str, str]) -> None:
    """A schedule that is new, or whose clock has changed, has missed no tick before now."""
    await connection.run("schedules/note", team=team, clocks=clocks)


async def note_failure(connection: Connection, team: str, tick: Tick, problem: str) -> None:
    await connection.run("schedules/note", team=team, failed=tick, problem=problem)
