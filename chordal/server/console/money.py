"""What has been spent, against the budgets, and the audit log."""

import itertools
import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from chordal.server.console.rendering import Search, page
from chordal.server.guard import Caller
from chordal.service import arguments
from chordal.service.access.authorized import STAFF
from chordal.views.costs import Cost
from chordal_schemas.audit import Action
from chordal_schemas.budgets import Budget
from chordal_schemas.job import Usage

router = APIRouter(prefix="/money")
CUSTOMERS_ON_A_PAGE, ENTRIES_ON_A_PAGE = 15, 50


@dataclass(frozen=True)
class Chart:
    """Bars by day, and perhaps a budget as a line."""

    bars: list[tuple[date, float]]
    unit: Literal["usd", "tokens"]
    limit: float | None = None

    @property
    def top(self) -> float:
        return max(self.limit or 0, *(amount for _, amount in self.bars)) or 1


def _periods(today: date) -> dict[str, str]:
    months = [today.replace(day=1)]
    while len(months) < 13:
        months.append((months[-1] - timedelta(1)).replace(day=1))
    named = {f"{each:%Y-%m}": f"{each:%B %Y}" for each in months}
    return {"30": "The last 30 days", "7": "The last 7 days"} | named


def _cost(row: dict[str, Any]) -> Cost:
    return Cost().add(Usage.model_construct(**{name: row[name] for name in Usage.model_fields}))


@router.get("")
async def money_page(
    caller: Caller,
    request: Request,
    period: Annotated[str, Query(pattern=r"^(7|30|[2-9][0-9]{3}-[0-9]{2})?$")] = "",
    scope: str = "",
    search: Search = "",
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    caller.require(STAFF, "see this page")
    today = datetime.now(UTC).date()
    period, own = period or f"{today:%Y-%m}", scope or caller.token.scope
    is_month = "-" in period
    first, last = (
        arguments.days(period, period) if is_month else (today - timedelta(int(period) - 1), today)
    )
    between = first.isoformat(), last.isoformat()
    by_day = {first + timedelta(n): Cost() for n in range((last - first).days + 1)}
    by_model, total = dict[str, Cost](), Cost()
    for row in await caller.usage("day,model", *between, own):
        usage = Usage.model_validate(row)
        for each in (
            by_day[date.fromisoformat(row["day"])],
            by_model.setdefault(row["model"] or "", Cost()),
            total,
        ):
            each.add(usage)
    budget = await caller.budget(own)
    unit: Any = "usd" if total.usd or not total.tokens else "tokens"

    def dearest_first(each: tuple[Any, Cost]) -> tuple[float, float, str]:
        return -each[1].usd, -each[1].tokens, each[0] or ""

    spenders = {} if own else dict.fromkeys(await caller.scopes_with_budgets(), Cost())
    for row in [] if own else await caller.usage("scope", *between, None):
        spenders[row["scope"]] = _cost(row)
    wanted = search.casefold().strip()
    matching = [each for each in spenders.items() if wanted in (each[0] or "").casefold()]
    pages = math.ceil(len(matching) / CUSTOMERS_ON_A_PAGE) or 1
    number = min(number, pages)
    customers = sorted(matching, key=dearest_first)[(number - 1) * CUSTOMERS_ON_A_PAGE :][
        :CUSTOMERS_ON_A_PAGE
    ]
    budgets = await caller.scope_budgets([name for name, _ in customers if name])
    return await page(
        request,
        "money/spending.html",
        chosen={"period": period, "scope": scope, "search": search},
        periods=_periods(today) | ({period: f"{first:%B %Y}"} if is_month else {}),
        between=between,
        scope=own,
        total=total,
        unit=unit,
        budget=budget,
        by_day=by_day,
        charts=_charts(by_day, unit, budget, today, is_month),
        models=sorted(by_model.items(), key=dearest_first),
        customers=customers,
        customer_count=len(matching),
        budgets={each.scope: each for each in budgets},
        number=number,
        pages=pages,
    )


def _charts(
    by_day: dict[date, Cost], unit: Any, budget: Budget, today: date, is_month: bool
) -> dict[str, Chart]:
    """Only today's budget is known, so none is drawn over a time that is past."""
    limit, is_now = budget.limit, today in by_day
    daily = getattr(limit, unit) if limit.per == "day" and is_now else None
    charts = {"By day": Chart([(day, getattr(e, unit)) for day, e in by_day.items()], unit, daily)}
    for own in ("usd", "tokens"):
        if limit.per == "month" and is_month and is_now and getattr(limit, own) is not None:
            sums = itertools.accumulate(getattr(each, own) for each in by_day.values())
            bars = [
                (day, amount * (day <= today)) for day, amount in zip(by_day, sums, strict=True)
            ]
            title = f"{'Dollars' if own == 'usd' else 'Tokens'} so far this month"
            charts[title] = Chart(bars, own, getattr(limit, own))
    return charts


@router.get("/audit")
async def audit_page(
    caller: Caller,
    request: Request,
    action: Action | Literal[""] = "",
    scope: str = "",
    since: str = "",
    until: str = "",
    cursor: str | None = None,
) -> Response:
    wanted = since or None, until or None, scope.strip() or None, action or None
    found = await caller.audit(ENTRIES_ON_A_PAGE, cursor, *wanted, newest_first=True)
    chosen = {"action": action, "scope": scope, "since": since, "until": until}
    values = {"chosen": chosen, "cursor": cursor, "actions": get_args(Action)}
    return await page(request, "money/audit.html", entries=found, **values)
