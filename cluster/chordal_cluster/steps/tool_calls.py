"""Carries out the tool calls of one reply, in parallel, as `decide` says."""

# A call that is answered waits for nothing, so its branch returns what `answer` does.
# mypy: disable-error-code="func-returns-value"
import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from chordal_cluster import secrets
from chordal_cluster.steps import decide, proposals, questions
from chordal_cluster.steps.actor import Actor
from chordal_cluster.steps.approval_rules import NEVER, ApprovalRule
from chordal_cluster.steps.decide import Ask, KeepAsking, Refuse, Replay, Run, Wait
from chordal_cluster.steps.proposals import CannotRunAsApproved, CheckedCall
from chordal_cluster.steps.tool_run import ToolRun
from chordal_cluster.steps.tools import Tool
from chordal_cluster.store import call_digests, effects, threads
from chordal_cluster.store.effects import Query
from chordal_cluster.store.lease import Lease, MustPark
from chordal_cluster.store.proposals import NewRequest
from chordal_cluster.store.requests import ask_person
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_cluster.store.waits import Awaited
from chordal_schemas.effects import Earlier
from chordal_schemas.errors import InputError
from chordal_schemas.journal import REPLAYED, RESULT_TOOL_NAME
from chordal_schemas.team.spec import WORKSPACE_TOOLS
from chordal_schemas.text import clip, listed

GONE = "[Its result has been deleted.]"
IF_QUOTED = "If you were only quoting a call, give your result again with that call in backticks."
UNREADABLE = (
    "The arguments are cut off or are not valid JSON. Send the call again, with no text around it, "
    "and shorter if it was long. If you can only write it as text, write just "
    f'{{"name": …, "arguments": {{…}}}}. {IF_QUOTED}'
)
ONLY_LOOKS = "If {} only looks things up, {}, and nobody is asked."
Pending = NewRequest | Wait | None
"""What a call still waits for, if anything."""


async def raise_errors(lease: Lease, ends: Sequence[Pending | BaseException]) -> None:
    """Call it once no step is running. It also parks the work, for a step that says it must."""
    errors = [end for end in ends if isinstance(end, BaseException) and type(end) is not Awaited]
    for error in sorted(errors, key=lambda each: isinstance(each, MustPark)):
        if isinstance(error, MustPark):
            await error.park(lease)
        raise error


async def park_for(lease: Lease, ends: Sequence[Pending | BaseException]) -> NoReturn:
    """Until any of the things that its steps wait for has come."""
    for end in ends:
        if isinstance(end, Wait):
            await effects.wait_for(lease, end.effect)
    waits = [end for end in ends if isinstance(end, Awaited)]
    await ask_person(lease, *(end for end in ends if isinstance(end, NewRequest)), waits=waits)


@dataclass
class ToolCalls:
    actor: Actor
    tools: Mapping[str, Tool]
    history: ToolHistory
    page: Callable[[dict[str, Any]], str | None] = lambda _: None
    """Gives a part of a result that the model was shown only the start of. Null if none was."""
    approvals: Mapping[str, ApprovalRule] = dataclasses.field(default_factory=dict)
    """By each tool's `use`."""
    lines: Sequence[str] = ()
    """See `Query.lines`."""

    async def finish_step(self) -> None:
        """Returns once every call of the last reply has a result. Otherwise parks the work."""
        lease, team = self.actor.lease, self.actor.team
        while waiting := [each for each in self.history.update().last_step if each.result is None]:
            await lease.stop_if_asked()
            unknown = {each.call.tool for each in waiting} - self.tools.keys()
            roles = (team.tool_role(lease.message.worker, name) for name in unknown)
            await self.actor.node.leave_to_newer(lease, roles)
            # One call's failure must not cut off another in the middle of its side effect.
            calls = map(self.carry_out, self._first_of_each(waiting))
            ends = await asyncio.gather(*calls, return_exceptions=True)
            await raise_errors(lease, ends)
            # What one call has just done may change what another must ask.
            if all(ends):
                await park_for(lease, ends)

    def _first_of_each(self, waiting: Sequence[ToolCallRecord]) -> list[ToolRun]:
        """Of two effects that are the same call, the second must know how the first ended."""
        first: dict[object, ToolRun] = {}
        for run in (ToolRun(self.actor, self.tools, self.history, each) for each in waiting):
            is_effect = (tool := self.tools.get(run.name)) and not tool.repeatable
            first.setdefault(run.digest if is_effect else run.entry.number, run)
        return list(first.values())

    async def carry_out(self, run: ToolRun) -> Pending:
        journal, tool = self.actor.journal, self.tools.get(run.name)
        arguments = run.entry.call.arguments
        match decide.by_verdict(questions.as_asked(journal, run.request)), run.request:
            case KeepAsking(), NewRequest(kind=kind) as request:
                expires = tool.spec.approval_expires if tool and kind == "approval" else None
                group = tool.spec.approvers if tool else None
                return dataclasses.replace(request, expires=expires, approvers=group)
            case Refuse(), NewRequest(about=about) as request:
                return await run.answer(*questions.result_of(request, journal.resolutions[about]))
        try:
            if run.name == RESULT_TOOL_NAME and (page := self.page(run.made)) is not None:
                return await run.answer("worked", page)
            if tool is None:
                known = f"Your tools are: {listed(self.tools, 100)}." if self.tools else ""
                text = f'There is no tool "{clip(run.name, 80)}". {known or "You have none."}'
                raise InputError(f"{text} {IF_QUOTED}" if arguments is None else text)
            if arguments is None:
                raise InputError(UNREADABLE)
            checked = await proposals.as_given(tool, arguments, arguments)
        except InputError as error:
            return await run.refuse(str(error))
        return await self._as_decided(run, tool, checked)

    async def _as_decided(self, run: ToolRun, tool: Tool, checked: CheckedCall) -> Pending:
        actor, request, why = self.actor, run.request, ""
        asked = questions.as_asked(actor.journal, request)
        if request and asked:
            try:
                said = actor.journal.resolutions[request.about]
                checked = await proposals.as_approved(tool, run.made, request, said)
            except CannotRunAsApproved as error:
                asked, why, checked = None, str(error), error.instead or checked
        if not (asked or why):
            why = await tool.why_ask(actor, checked.arguments)
        rule, traits = self.approvals.get(tool.spec.use, NEVER), _traits(tool)
        is_needed = not asked and (why or await rule.needed(actor, tool, checked.arguments))
        # With no schema, for a migrated effect that was deleted before a worker indexed it.
        bare = call_digests.of_tool(run.name, checked.proposal.given or {}, {})
        digests = [*dict.fromkeys([*checked.proposal.digests, bare])]
        query = Query(digests, run.name, traits.declared and not tool.repeatable, self.lines)
        found = await effects.look_up(actor.lease, query, partial(proposals.digest_of, tool))
        before = run.same_before() if found.record else []
        times = sum(each.succeeded for each in before)
        call = decide.Call(times, bool(is_needed), backup=found.backup)
        decision = decide.decide(call, traits, found.record, asked)
        is_first_ask = isinstance(decision, Ask) and not request
        if is_first_ask and (other := await threads.same_in_other_turn(actor, digests)):
            text = f"Not run: an earlier turn made this same call, and {other.status}."
            return await run.answer("not_run", text)

        match decision:
            case Wait():
                return decision
            case Replay(effect):
                return await self._replay(run, effect)
            case Ask(unknown=unknown):
                if unknown and unknown.same and unknown.where != "family":
                    checked = await self._as_it_ran(run, tool, unknown) or checked
                return self._request(run, tool, decision, checked, why)
            case Run(again=Earlier() as again):
                if as_before := await self._as_it_ran(run, tool, again):
                    return await run.run(as_before, found, decision)
                if again.state == "done":
                    return await self._replay(run, again)
                if not (asked and again.number in asked.shown):
                    return self._request(run, tool, Ask([again], again), checked)
                return await run.run(checked, found, Run(None, [again.number]))
            case Run():
                return await run.run(checked, found, decision)
        return await run.answer("not_run", questions.WITHDRAWN)

    async def _as_it_ran(self, run: ToolRun, tool: Tool, effect: Earlier) -> CheckedCall | None:
        [stored] = await effects.read(self.actor.lease, effect.number)
        return proposals.as_it_ran(tool, run.made, stored)

    async def _replay(self, run: ToolRun, effect: Earlier) -> None:
        [stored] = await effects.read(self.actor.lease, effect.number)
        of_step = {name: stored.result.get(name) for name in ("value", "files")}
        await run.answer("replayed", REPLAYED + stored.result.get("text", GONE), **of_step)

    def _request(
        self, run: ToolRun, tool: Tool, ask: Ask, call: CheckedCall, why: str = ""
    ) -> NewRequest:
        opening = f"{self.actor.lease.message.worker} wants to call {run.name}."
        is_undeclared = ask.unknown and not (tool.spec.approval or tool.keyed)
        advice = ONLY_LOOKS.format(run.name, tool.how_to_mark) if is_undeclared else ""
        about = run.about, run.request, opening
        request = questions.new(*about, ask, call.proposal, tool.spec.approval_expires, why, advice)
        parameters = secrets.hide_in_schema(tool.definition.parameters_json_schema)
        return dataclasses.replace(request, parameters=parameters, approvers=tool.spec.approvers)


def _traits(tool: Tool) -> decide.Tool:
    return decide.Tool(
        repeatable=tool.repeatable,
        keyed=tool.keyed,
        declared=bool(tool.spec.approval) or tool.keyed,
        allows_duplicates=tool.spec.duplicates == "allow",
        replayable=tool.spec.use not in WORKSPACE_TOOLS,
    )
