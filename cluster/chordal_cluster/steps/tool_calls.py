"""Carries out the tool calls of one reply, in parallel, as `decide` says."""

import asyncio
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.context.trimmed_journal import RESULT_TOOL
from chordal_cluster.runtime import rollouts
from chordal_cluster.steps import call_requests, decide, proposals, questions
from chordal_cluster.steps.actor import Actor
from chordal_cluster.steps.approval_rules import NEVER, ApprovalRule
from chordal_cluster.steps.decide import Ask, KeepAsking, Refuse, Replay, Run, Wait
from chordal_cluster.steps.proposals import CannotRunAsApproved, CheckedCall
from chordal_cluster.steps.tool_results import ToolResults
from chordal_cluster.steps.tool_run import ToolRun
from chordal_cluster.steps.tools import Tool
from chordal_cluster.store import call_digests, effects, threads
from chordal_cluster.store.effects import Found, Query
from chordal_cluster.store.lease import MustPark
from chordal_cluster.store.proposals import NewRequest
from chordal_cluster.store.requests import ask_person
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas.effects import Earlier
from chordal_schemas.errors import InputError
from chordal_schemas.journal import (
    REPLAYED,
    Outcome,
)
from chordal_schemas.team.spec import WORKSPACE_TOOLS
from chordal_schemas.text import clip, listed

GONE = "[Its result has been deleted.]"
IF_QUOTED = "If you were only quoting a call, give your result again with that call in backticks."
Pending = NewRequest | Wait | None
"""What a call still waits for, if anything."""


@dataclass
class ToolCalls:
    actor: Actor
    tools: Mapping[str, Tool]
    history: ToolHistory
    conversation: Conversation
    page: Callable[[dict[str, Any]], str]
    """Gives a part of a result that the model was shown only the start of."""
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
            await rollouts.leave_to_newer(self.actor.node, lease, roles)
            # One call's failure must not cut off another in the middle of its side effect.
            calls = map(self._carry_out, self._first_of_each(waiting))
            ends = await asyncio.gather(*calls, return_exceptions=True)
            errors = [end for end in ends if isinstance(end, BaseException)]
            for error in sorted(errors, key=lambda each: isinstance(each, MustPark)):
                if isinstance(error, MustPark):
                    await error.park(lease)
                raise error
            # What one call has just done may change what another must ask.
            if all(ends):
                for end in ends:
                    if isinstance(end, Wait):
                        await effects.wait_for(lease, end.effect)
                await ask_person(lease, *(end for end in ends if isinstance(end, NewRequest)))

    def _first_of_each(self, waiting: Sequence[ToolCallRecord]) -> list[ToolCallRecord]:
        """Of two effects that are the same call, the second must know how the first ended."""
        first: dict[object, ToolCallRecord] = {}
        for each in waiting:
            is_effect = (tool := self.tools.get(each.call.tool)) and not tool.repeatable
            first.setdefault(self._results.digest_of(each) if is_effect else each.number, each)
        return list(first.values())

    async def _carry_out(self, entry: ToolCallRecord) -> Pending:
        call, tool = entry.call, self.tools.get(entry.call.tool)
        request = call_requests.last(self.actor.journal, entry)
        match decide.by_verdict(questions.as_asked(self.actor.journal, request)), request:
            case KeepAsking(), NewRequest(kind=kind) as request:
                expires = tool.spec.approval_expires if tool and kind == "approval" else None
                return dataclasses.replace(request, expires=expires)
            case Refuse(), NewRequest(about=about) as request:
                said = self.actor.journal.resolutions[about]
                return await self._answer(entry, *call_requests.result_of(request, said))
        try:
            if call.tool == RESULT_TOOL.name and self.conversation.can_page:
                page = self.page(call.arguments or {})
                return await self._answer(entry, "worked", page)
            if tool is None:
                known = f"Your tools are: {listed(self.tools, 100)}." if self.tools else ""
                text = f'There is no tool "{clip(call.tool, 80)}". {known or "You have none."}'
                raise InputError(f"{text} {IF_QUOTED}" if call.arguments is None else text)
            if call.arguments is None:
                raise InputError(
                    "The arguments are cut off or are not valid JSON. Send the call again, with "
                    "no text around it, and shorter if it was long. If you can only write it as "
                    f'text, write just {{"name": …, "arguments": {{…}}}}. {IF_QUOTED}'
                )
            checked = await proposals.as_given(tool, call.arguments, call.arguments)
        except InputError as error:
            await self._results.refuse(entry, str(error))
            return None
        return await self._as_decided(entry, tool, checked, request)

    async def _as_decided(
        self, entry: ToolCallRecord, tool: Tool, checked: CheckedCall, request: NewRequest | None
    ) -> Pending:
        lease, made, why = self.actor.lease, entry.call.arguments or {}, ""
        asked = questions.as_asked(self.actor.journal, request)
        if request and asked:
            try:
                said = self.actor.journal.resolutions[request.about]
                checked = await proposals.as_approved(tool, made, request, said)
            except CannotRunAsApproved as error:
                asked, why, checked = None, str(error), error.instead or checked
        rule, digests = self.approvals.get(tool.spec.use, NEVER), checked.proposal.digests
        if not (asked or why):
            why = await tool.why_ask(self.actor, checked.arguments)
        is_needed = not asked and (why or await rule.needed(self.actor, tool, checked.arguments))
        traits = _traits(tool)
        # With no schema, for a migrated effect that was deleted before a worker indexed it.
        bare = call_digests.of_tool(entry.call.tool, checked.proposal.given or {}, {})
        query = Query(
            [*dict.fromkeys([*digests, bare])],
            entry.call.tool,
            traits.declared and not tool.repeatable,
            self.lines,
        )
        found = await effects.look_up(lease, query, functools.partial(proposals.digest_of, tool))
        before = self._results.same_before(entry) if found.record else []
        call = decide.Call(
            sum(each.outcome in ("worked", "replayed") for each in before), bool(is_needed)
        )
        decision, other = decide.decide(call, traits, found.record, asked), None
        if isinstance(decision, Ask) and not request:
            other = await threads.same_in_other_turn(self.actor, query.digests)
            call = dataclasses.replace(call, asked_in_other_turn=bool(other))
            decision = decide.decide(call, traits, found.record, asked)

        match decision:
            case Wait():
                return decision
            case Refuse() if other:
                text = f"Not run: an earlier turn made this same call, and {other.status}."
                return await self._answer(entry, "not_run", text)
            case Replay(effect):
                return await self._replay(entry, effect)
            case Ask(unknown=unknown):
                if unknown and unknown.same and unknown.where != "family":
                    checked = await self._as_it_ran(entry, tool, unknown) or checked
                return call_requests.new(
                    self.actor.journal, entry, tool, decision, checked.proposal, why
                )
            case Run(again=Earlier() as again):
                if as_before := await self._as_it_ran(entry, tool, again):
                    return await self._run(entry, tool, as_before, found, decision)
                if again.state == "done":
                    return await self._replay(entry, again)
                if not (asked and again.number in asked.shown):
                    ask = Ask([again], again)
                    return call_requests.new(self.actor.journal, entry, tool, ask, checked.proposal)
                return await self._run(entry, tool, checked, found, Run(None, [again.number]))
            case Run():
                return await self._run(entry, tool, checked, found, decision)
        return await self._answer(entry, "not_run", call_requests.WITHDRAWN)

    async def _as_it_ran(
        self, entry: ToolCallRecord, tool: Tool, effect: Earlier
    ) -> CheckedCall | None:
        [stored] = await effects.read(self.actor.lease, effect.number)
        return proposals.as_it_ran(tool, entry.call.arguments or {}, stored)

    async def _replay(self, entry: ToolCallRecord, effect: Earlier) -> Pending:
        [stored] = await effects.read(self.actor.lease, effect.number)
        return await self._answer(entry, "replayed", REPLAYED + stored.result.get("text", GONE))

    async def _run(
        self, entry: ToolCallRecord, tool: Tool, call: CheckedCall, found: Found, how: Run
    ) -> Pending:
        await ToolRun(self.actor, self._results, entry, tool, call).run(found, how)
        return None

    async def _answer(self, entry: ToolCallRecord, outcome: Outcome, text: str) -> Pending:
        await self._results.answer(entry, outcome, text)
        return None

    @property
    def _results(self) -> ToolResults:
        return ToolResults(self.actor.journal, self.tools, self.history)


def _traits(tool: Tool) -> decide.Tool:
    return decide.Tool(
        repeatable=tool.repeatable,
        keyed=tool.keyed,
        declared=bool(tool.spec.approval) or tool.keyed,
        allows_duplicates=tool.spec.duplicates == "allow",
        replayable=tool.spec.use not in WORKSPACE_TOOLS,
    )
