"""The tool with which a turn's supervisor closes an approval that an earlier turn waits for."""

from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.steps.tools import Arguments, Tool
from chordal_cluster.store import requests, threads
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Reply
from chordal_schemas.team.spec import ToolSpec
from chordal_schemas.text import as_text, clip
from chordal_supervisor.model import tools
from chordal_supervisor.supervisor import Supervisor

TOOL = tools.tool(
    "withdraw",
    "Stop an earlier turn's request that waits for approval, if the user no longer wants it. "
    "What it asks for then never happens.",
    ["request", "reason"],
    request={"type": "string", "description": "The request's id."},
    reason=tools.TEXT,
)


async def offered(supervisor: Supervisor) -> list[ToolDefinition]:
    """A small model calls whatever it is offered, so it is offered this only when it is of use."""
    if not supervisor.history.is_a_turn:
        return []
    waiting = await threads.asked_in_other_turns(supervisor)
    return [TOOL] if any(each.can_be_withdrawn for each in waiting) else []


class Withdraw(Tool):
    """Doing it twice does no harm."""

    definition, spec, is_built_in = TOOL, ToolSpec(use=TOOL.name), True

    async def run(self, supervisor: Supervisor, arguments: Arguments, key: str = "") -> str:
        name, reason = (as_text(arguments.get(each) or "") for each in ("request", "reason"))
        name = clip(name, 80)
        match await requests.withdraw(supervisor.lease, name, clip(secrets.hide(reason), 1000)):
            case None:
                raise InputError(f'No earlier turn has asked for an approval with the id "{name}".')
            case "approved":
                raise InputError(f"It is too late: a person has approved request {name}.")
            case "not_run":
                text = f"Request {name} has been replaced by a new one, which still waits."
                raise InputError(text)
        return "It is withdrawn."


async def before_decision(supervisor: Supervisor, reply: Reply) -> None:
    """A reply may both withdraw and decide, and its decision may say that it was withdrawn."""
    problems = []
    for call in reply.calls if supervisor.history.is_a_turn else ():
        try:
            if call.tool == TOOL.name:
                await Withdraw().run(supervisor, call.arguments or {})
        except InputError as why:
            problems.append(why)
    if problems:
        raise InputError(f"{problems[0]} The rest of your reply was not carried out.")
