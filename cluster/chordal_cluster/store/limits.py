"""The limits that hold for a job: the top job's, and those of each sub-team down to its own."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from chordal_schemas.limits import JobLimits, key_of
from chordal_schemas.text import dollars

Row = dict[str, Any]
Counted = Literal["rounds", "steps", "depth", "subtasks"]
SCALED = {"nano": ("usd", 1e9), "ms": ("seconds", 1000)}
"""The units in which scripts count these limits."""


@dataclass(frozen=True)
class Limit:
    name: Counted
    value: int
    team: str | None = None
    """Null for the top job's."""
    used: int = 0
    """Levels or subtasks, from its job down. Rounds and steps are not shared, so they have 0."""

    @property
    def left(self) -> int:
        return self.value - self.used

    def __str__(self) -> str:
        whose = f' that team "{self.team}" has' if self.team else ""
        return f"`{self.name}` limit of {self.value:,}{whose}"


@dataclass(frozen=True)
class LimitsInForce:
    limits: tuple[Limit, ...] = ()
    has_budget: bool = False

    @classmethod
    def read(cls, row: Row) -> "LimitsInForce":
        """`row` is that of a job, or of a claim on its work."""
        top = JobLimits.model_validate_json(row["limits"]).model_dump()
        top |= {"level": 1, "tree_size": int(row.get("tree_size", 0))}
        found, level = [], int(row.get("depth", 1))
        for job in (top, *row.get("sub_team_limits", ())):
            used = {"depth": level - job["level"] + 1, "subtasks": job["tree_size"]}
            for name in ("rounds", "steps", "depth", "subtasks"):
                if name in job:
                    found.append(Limit(name, job[name], job.get("team"), used.get(name, 0)))
        units, jobs = ("usd", "nano", "tokens"), (top, *row.get("sub_team_limits", ()))
        has_limit = any(job.get(unit) is not None for job in jobs for unit in units)
        return cls(tuple(found), has_limit or row.get("has_budget", False))

    def tightest(self, name: Counted) -> Limit:
        return min((each for each in self.limits if each.name == name), key=lambda each: each.left)

    def higher(self, name: Counted, needed: int) -> dict[str, float]:
        """A new value for each limit of that name that leaves less than is needed."""
        found: dict[str, float] = {}
        for each in self.limits:
            if each.name == name and each.left < needed:
                key = key_of(each.team, name)
                found[key] = max(found.get(key, 0), each.value * 2, each.used + needed)
        return found


def lowest(row: Row) -> JobLimits:
    """For a job to show: each limit's lowest value, among its own and those above it."""
    limits = JobLimits.model_validate_json(row["limits"])
    for job in row.get("sub_team_limits", ()):
        own = {name: job[name] for name, _ in limits if name in job}
        own |= {name: job[unit] / size for unit, (name, size) in SCALED.items() if unit in job}
        lower = {n: v for n, v in own.items() if (above := getattr(limits, n)) is None or v < above}
        limits = limits.model_copy(update=lower)
    return limits


def why_paused(row: Row) -> tuple[str, dict[str, float]]:
    """The reason, and the limits that would let it go on."""
    if row["paused"] == "stored":
        return "Its scope stores too much. Delete some of the scope's jobs first.", {}
    if row["paused"] == "restored":
        return "It was restored from a backup, and may have got further since that was taken.", {}
    if row["paused"] == "sample":
        return "Its sample has run. Those results are kept, and the other items wait.", {}
    if row["paused"] == "failing":
        return "The first 100 items of a group have all failed, so the others wait.", {}
    reasons, higher = [], {}
    for reached in sorted(row.get("reached", ()), key=lambda each: each.get("team", "")):
        name, reason, value = _account_of(reached["unit"], *map(float, reached["figures"]))
        team = reached.get("team")
        reasons.append(f'A job of team "{team}" has {reason}.' if team else f"It has {reason}.")
        higher[key_of(team, name)] = value
    return " ".join(reasons) or "It was paused on request.", higher


def _account_of(unit: str, limit: float, used: float, needed: float) -> tuple[str, str, float]:
    """The limit's name, how it was reached, and a value that is enough."""
    passes = "and the next call might take that to"
    match unit:
        case "nano":
            text = f"spent {dollars(used / 1e9)} of its usd limit of {dollars(limit / 1e9)}"
            text += f", {passes} {dollars(needed / 1e9)}"
            return "usd", text, max(limit / 5e8, math.ceil(needed / 5e8), 1)
        case "tokens":
            text = f"spent {used:,.0f} of its limit of {limit:,.0f} tokens"
            text += f", {passes} {needed:,.0f}"
            return "tokens", text, int(max(limit * 2, needed * 2, 50_000))
        case _:
            text = f"run for its limit of {limit / 1000:g} seconds"
            return "seconds", text, max(limit / 500, math.ceil(used / 500))
