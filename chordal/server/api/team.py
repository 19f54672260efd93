"""Routes about the team as a whole: its workers, schedules, spending, tokens and scopes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from chordal.server.api.parameters import Body
from chordal.server.guard import Caller
from chordal_schemas.access import NewToken, Role, Token
from chordal_schemas.operations import DaySpent, Erased, QueueLoad
from chordal_schemas.team.schedule import ScheduleView
from chordal_schemas.team.spec import TeamView

router = APIRouter(prefix="/v1", tags=["team"])


class TokenRequest(Body):
    name: str
    role: Role
    scope: str | None = None
    context: dict[str, Any] | None = None
    groups: list[str] | str = Field(default_factory=list, description="An approver's.")
    expires: str | None = Field(None, description="Such as 15m, 12h or 30d.")


@router.get("/team")
async def get_team(caller: Caller) -> TeamView:
    return caller.team()


@router.get("/workers")
async def list_workers(caller: Caller) -> list[QueueLoad]:
    return await caller.workers()


@router.get("/schedules")
async def list_schedules(caller: Caller) -> list[ScheduleView]:
    return await caller.schedules()


@router.get("/spending")
async def list_spending(
    caller: Caller, days: Annotated[int, Query(ge=1, le=366)] = 30
) -> list[DaySpent]:
    return await caller.spending(days)


@router.get("/tokens")
async def list_tokens(caller: Caller) -> list[Token]:
    return await caller.list_tokens()


@router.post("/tokens", status_code=201)
async def create_token(caller: Caller, body: TokenRequest) -> NewToken:
    return await caller.create_token(**dict(body))


@router.delete("/tokens/{name}")
async def revoke_token(caller: Caller, name: str) -> Token:
    return await caller.revoke_token(name)


@router.delete("/scopes/{scope:path}")
async def erase_scope(caller: Caller, scope: str) -> Erased:
    """Cancel and remove the scope's jobs, files, cache, memory, index and tokens."""
    return await caller.erase(scope)
