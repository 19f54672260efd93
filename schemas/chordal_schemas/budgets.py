"""A budget for a day or a month, and how it is put into words."""

from typing import Literal

from pydantic import Field

from chordal_schemas.records import Record, Time
from chordal_schemas.team.spec import BudgetSpec
from chordal_schemas.text import dollars


class Charged(Record):
    """Lost calls count at their worst case."""

    usd: float
    tokens: int


class BudgetStop(Record):
    """What anyone may know of the budget that a job is paused at."""

    of: Literal["team", "scope"]
    resets_at: Time
    is_too_small: bool = False
    """The job's next call may cost more than all of it, so a reset will not help."""

    @property
    def reset(self) -> str:
        return f"{self.resets_at.day} {self.resets_at:%B at %H:%M} UTC"

    def for_customer(self) -> str:
        what = "Your allowance" if self.of == "scope" else "This service's shared allowance"
        if self.is_too_small:
            return f"{what} is too small for this. It goes on if the allowance is raised."
        return f"{what} is used up. It resets on {self.reset}, and this goes on by itself then."


class Budget(BudgetStop):
    scope: str | None = None
    limit: BudgetSpec
    spent: Charged
    set: list[str] = Field(default_factory=list)
    """The parts of `limit` that `budget --set` gave, in place of the team file's."""
    paused_jobs: int = 0
    """How many of its jobs wait for room in a budget, which may be their scope's or the team's."""

    @property
    def owner(self) -> str:
        return "The team" if self.of == "team" else f'Scope "{self.scope}"'

    @property
    def use(self) -> str:
        """Such as "$4.10 of its $5.00 for the day"."""
        limit, spent, parts = self.limit, self.spent, []
        if limit.usd is not None:
            parts.append(f"{dollars(spent.usd)} of its {dollars(limit.usd)}")
        if limit.tokens is not None:
            parts.append(f"{spent.tokens:,} of its {limit.tokens:,} tokens")
        if not parts:
            return f"{dollars(spent.usd)} and {spent.tokens:,} tokens this {limit.per}"
        return f"{' and '.join(parts)} for the {limit.per}"

    def why_refused(self, with_figures: bool = True) -> str:
        said = f"{self.owner} has spent {self.use}, and the" if with_figures else "The"
        budget = (
            "that budget" if with_figures else f"the {self.of}'s budget for the {self.limit.per}"
        )
        if not self.is_too_small:
            return f"{said} next call might pass {budget}. It resets on {self.reset}."
        is_zero = 0 in (self.limit.usd, self.limit.tokens)
        advice = "Raise it." if is_zero else "Raise it, or lower the model's `max_output_tokens`."
        return f"{said} next call might cost more than all of {budget}. {advice}"
