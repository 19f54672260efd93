"""Routes for budgets, the ledger and the audit log."""

import io
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from chordal.server.api.parameters import Body, Cursor, PageSize, download, reply
from chordal.server.guard import Caller
from chordal.service.team import usage
from chordal_schemas.access import Page
from chordal_schemas.audit import Action, AuditEntry
from chordal_schemas.budgets import Budget

router = APIRouter(prefix="/v1", tags=["accounts"])
Day = Annotated[str | None, Query(description="By UTC, such as 2027-01-15 or 2027-01. It counts.")]
FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class BudgetChange(Body):
    scope: str | None = Field(None, description="With none, the team's budget is set.")
    set: dict[str, Any] = Field(
        min_length=1,
        max_length=3,
        description='Any of usd, tokens and per. "none" lifts a limit, and "default" goes back to '
        "the team file's.",
    )


@router.get("/budget")
async def get_budget(caller: Caller, scope: str | None = None) -> Budget:
    """A scope's budget, or else the team's. A token with a scope gets its own."""
    return await caller.budget(scope)


@router.post("/budget")
async def set_budget(caller: Caller, body: BudgetChange) -> Budget:
    return await caller.set_budget(body.scope, body.set)


@router.get("/usage", response_model=list[dict[str, Any]], responses={200: {"content": FILE}})
async def list_usage(
    caller: Caller,
    by: Annotated[str, Query(description="Any of scope,model,worker,day.")] = "scope",
    since: Day = None,
    until: Day = None,
    scope: str | None = None,
    format: Literal["json", "csv", "jsonl", "xlsx"] = "json",
) -> Response:
    """A row has its keys, and the fields of a job's `usage`."""
    rows = await caller.usage(by, since, until, scope)
    if format == "json":
        return reply(rows)
    await usage.write(rows, by, format, file := io.BytesIO())
    return download(file.getvalue(), f"usage.{format}")


@router.get("/audit")
async def list_audit(
    caller: Caller,
    since: Day = None,
    until: Day = None,
    scope: str | None = None,
    action: Action | None = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
) -> Page[AuditEntry]:
    """Oldest first."""
    return await caller.audit(limit, cursor, since, until, scope, action)
