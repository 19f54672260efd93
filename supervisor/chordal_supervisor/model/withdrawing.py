"""The tool with which a turn's supervisor closes an approval that an earlier turn waits for."""

from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.store import requests, threads
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Call, Reply, Result
from chordal_schemas.text import as_text, clip
from chordal_supervisor.supervisor import Supervisor

TOOL = ToolDefinition(
    name="withdraw",
    description=(
        "Stop an earlier turn's request that waits for approval, if the user no longer wants it. "
        "What it asks for then never happens."
    ),
    parameters_json_schema={
        "type": "object",
        "properties": {
            "request": {"type": "string", "description": "The request's id."},
            "reason": {"type": "string"},
        },
        "required": ["request", "reason"],
    },
    strict=False,
)


async def offered(supervisor: Supervisor) -> list[ToolDefinition]:
    """A small model calls whatever it is offered, so it is offered this only when it is of use."""
    if not supervisor.history.is_a_turn:
        return []
    waiting = await threads.asked_in_other_turns(supervisor)
    return [TOOL] if any(each.can_be_withdrawn for each in waiting) else []


async def carry_out(supervisor: Supervisor, reply: Reply) -> bool:
    """Returns whether that was all of the reply, which has then been answered."""
    calls = [
        each for each in reply.calls if each.tool == TOOL.name and supervisor.history.is_a_turn
    ]
    problems = [await _withdraw(supervisor, each) for each in calls]
    if calls and len(calls) == len(reply.calls):
        results = (
            Result(call=n, text=why or "It is withdrawn.", outcome="failed" if why else "worked")
            for n, why in enumerate(problems)
        )
        await supervisor.journal.record(*results)
        return True
    # The rest of the reply may tell the user that it was withdrawn.
    for why in filter(None, problems):
        raise InputError(f"{why} The rest of your reply was not carried out.")
    return False


async def _withdraw(supervisor: Supervisor, call: Call) -> str | None:
    """Why it could not be done, if it could not. Doing it twice does no harm."""
    name, reason = (as_text((call.arguments or {}).get(n) or "") for n in ("request", "reason"))
    name = clip(name, 80)
    verdict = await requests.withdraw(supervisor.lease, name, clip(secrets.hide(reason), 1000))
    if verdict is None:
        return f'No earlier turn has asked for an approval with the id "{name}".'
    if verdict == "approved":
        return f"It is too late: a person has approved request {name}."
    if verdict == "not_run":
        return f"Request {name} has been replaced by a new one, which still waits."
    return None
