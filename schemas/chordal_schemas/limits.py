"""A top job's limits, and the names by which a caller changes those of its sub-teams."""

from pydantic import Field

from chordal_schemas.team.spec import Limits


class JobLimits(Limits):
    given: dict[str, int | float] = Field(default_factory=dict, exclude=True)
    """What callers set in place of the team files' limits, by `key_of`."""

    @classmethod
    def of(cls, limits: Limits) -> "JobLimits":
        return limits if isinstance(limits, JobLimits) else cls(**dict(limits))

    @property
    def of_sub_teams(self) -> dict[str, dict[str, int | float]]:
        found: dict[str, dict[str, int | float]] = {}
        for key, value in self.given.items():
            team, _, name = key.rpartition(".")
            if team:
                found.setdefault(team, {})[name] = value
        return found


def key_of(team: str | None, name: str) -> str:
    """`usd` is the top job's limit, and `research.usd` that of each job of a sub-team."""
    return f"{team}.{name}" if team else name
