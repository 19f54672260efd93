"""The team as an MCP server. No call blocks for long, and no tool approves anything."""

import functools
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any, ParamSpec

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.applications import Starlette

from chordal.server import errors
from chordal.service.access.authorized import Authorized
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.new_jobs.new_job import JobRequest
from chordal.views import summary
from chordal_cluster.store.tokens import StoredToken
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.access import Token
from chordal_schemas.effects import already_done
from chordal_schemas.errors import ChordalError, InputError, StateError
from chordal_schemas.job import Job
from chordal_schemas.text import clip

P = ParamSpec("P")
JobId = Annotated[str, Field(description="The job's id.")]
LONGEST_WAIT = 45
"""Some hosts cut a call off at about 60 s."""
SUBTASKS_SHOWN = 20


class JobReport(Job):
    """A job, cut to fit a model's context: at most 20 subtasks and effects, without their data."""

    progress: str
    next: str
    """What to do now."""


def _report(job: Job) -> JobReport:
    subtasks = [
        each.model_copy(
            update={"input": None, "output": None, "instruction": clip(each.instruction, 200)}
        )
        for each in summary.most_telling(job.subtasks, SUBTASKS_SHOWN)
    ]
    own: dict[str, Any] = {"subtasks": subtasks, "requests": job.requests[:SUBTASKS_SHOWN]}
    effects = job.effects[-SUBTASKS_SHOWN:]
    own["effects"] = [each.model_copy(update={"arguments": None}) for each in effects]
    return JobReport(**dict(job) | own, progress=summary.tally(job.subtasks), next=_next(job))


def _next(job: Job) -> str:
    if question := next((each for each in job.requests if each.kind == "question"), None):
        return f'It asks a question. Ask the user, then call `answer` with request "{question.id}".'
    if job.state == "waiting" and not job.requests:
        return " ".join([*job.blocked, "It then goes on by itself. Tell the user."])
    if job.budget:
        return f"Tell the user: {job.budget.for_customer()}"
    done = already_done(job.effects)
    return {
        "waiting": "It waits for a person to decide, in Chordal's inbox. No tool can do that. "
        "Tell the user, and call `wait` once they have decided.",
        "paused": "It is paused, and an operator must resume it. Tell the user.",
        "done": "It is done. The result is in `answer`.",
        "failed": f"It failed. Tell the user what `error` says. {done}".strip(),
        "cancelled": f"It was cancelled. {done}".strip(),
    }.get(job.state, " ".join([f'It is not done. Call `wait` with job "{job.id}".', *job.blocked]))


def _as_tool(function: Callable[P, Awaitable[JobReport]]) -> Callable[P, Awaitable[JobReport]]:
    @functools.wraps(function)
    async def call(*words: P.args, **named: P.kwargs) -> JobReport:
        try:
            return await function(*words, **named)
        except ChordalError as error:
            raise ToolError(errors.explained(error).text) from None

    return call


def _about(team: Team) -> str:
    workers = [
        f"- {name}: {clip(spec.description, 150)}".removesuffix(": ")
        for name, spec in team.spec.workers.items()
    ]
    opening = f'Give a goal to "{team.name}", a team of AI agents. {team.spec.description}'.strip()
    return "\n".join([opening, "Its specialists:", *workers[:30]])


def _server(team: Team, caller_of: Callable[[Context], Authorized]) -> MCPServer:
    async def submit(
        ctx: Context,
        goal: Annotated[str, Field(description="All that the team needs to know, in words.")],
        input: Annotated[Any, Field(description="Data for the team to work on.")] = None,
        thread: Annotated[str, Field(description="Jobs with one thread are a conversation.")] = "",
        id: Annotated[str, Field(description="The same id again gives the same job.")] = "",
    ) -> JobReport:
        request = JobRequest(goal, input, id=id or None, thread=thread or None)
        return _report(await caller_of(ctx).submit(request))

    async def wait(
        ctx: Context,
        job: JobId,
        seconds: Annotated[float, Field(ge=0, description=f"At most {LONGEST_WAIT}.")] = 20,
    ) -> JobReport:
        """Wait until a job ends or needs a person. Returns it as it stands, and what to do next."""
        return _report(await caller_of(ctx).status(job, min(seconds, LONGEST_WAIT), outputs=False))

    async def tell(ctx: Context, job: JobId, text: str) -> JobReport:
        """Give a correction or more information to a job that has not ended."""
        return _report(await caller_of(ctx).tell(job, text))

    async def answer(
        ctx: Context,
        text: str,
        request: Annotated[str, Field(description="The question's id.")] = "",
        job: Annotated[str, Field(description="Or the job, if it has one question.")] = "",
    ) -> JobReport:
        """Answer a question that a job has asked. This cannot approve anything."""
        caller = caller_of(ctx)
        done = await caller.answer_question(request or await _only_question(caller, job), text)
        return _report(await caller.status(done.job, outputs=False))

    async def cancel(ctx: Context, job: JobId) -> JobReport:
        """End a job for good."""
        return _report(await caller_of(ctx).cancel(job))

    about = _about(team)
    server = MCPServer(team.name, instructions=about, version=version("chordal"), log_level=None)
    starts = f"{about}\nThis starts a job, which may cost money. Then call `wait`."
    server.add_tool(_as_tool(submit), description=starts)
    server.add_tool(_as_tool(wait), annotations=ToolAnnotations(read_only_hint=True))
    server.add_tool(_as_tool(tell))
    server.add_tool(_as_tool(answer))
    server.add_tool(_as_tool(cancel))
    return server


async def _only_question(caller: Authorized, job: str) -> str:
    if not job:
        raise InputError("Name the request or the job to answer.")
    found = await caller.status(job, outputs=False, subtasks=False)
    questions = [each.id for each in found.requests if each.kind == "question"]
    if len(questions) != 1:
        raise StateError(f"Job {job} has {len(questions)} open questions. {_next(found)}")
    return questions[0]


def over_http(cluster: ClusterHandle) -> Starlette:
    def caller_of(ctx: Context) -> Authorized:
        caller: Authorized = ctx.request_context.request.state.caller  # type: ignore[union-attr]
        return caller

    # Each request needs a token, which a page on a rebound host name does not have.
    any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return _server(cluster.team, caller_of).streamable_http_app(
        stateless_http=True, json_response=True, transport_security=any_host
    )


async def over_stdio(cluster: ClusterHandle, login: str) -> None:
    """Whoever can start this can reach Redis, and so is an operator."""
    token = Token(name=login, role="operator", created_at=datetime.now(UTC))
    caller = Authorized(cluster, StoredToken("", token))
    cluster.team_name = cluster.team.name
    try:
        await _server(cluster.team, lambda _: caller).run_stdio_async()
    finally:
        await cluster.close(grace=10)
