"""Carries out the tool calls of one reply, in parallel, as `decide` says."""

import asyncio
import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from chordal_cluster import secrets, tracing
from chordal_cluster.isolation.team_function import CrashesAlone, ProcessDied
from chordal_cluster.models.conversation import Conversation
from chordal_cluster.models.trimmed_journal import RESULT_TOOL
from chordal_cluster.runtime import rollouts, sick_machine
from chordal_cluster.steps import decide
from chordal_cluster.steps.decide import Ask, KeepAsking, Refuse, Replay, Run, Wait
from chordal_cluster.store import call_digests, effects, threads, tool_history
from chordal_cluster.store.effects import Found, Query
from chordal_cluster.store.journal import record
from chordal_cluster.store.requests import ask_person
from chordal_cluster.store.rows import NewRequest
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas import size_limits
from chordal_schemas.effects import Earlier
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure
from chordal_schemas.events import ToolCalled, ToolStarted
from chordal_schemas.journal import (
    CORRECTED,
    FAILED,
    REPEATED,
    REPLAYED,
    UNSURE,
    Attachment,
    Outcome,
    Result,
    Started,
)
from chordal_schemas.submission import PastCall
from chordal_schemas.team.spec import BUILT_IN_TOOLS, WORKSPACE_TOOLS
from chordal_schemas.text import as_text, clip, excerpt, listed, valid_text
from chordal_worker_pool import eval_replay, questions
from chordal_worker_pool.agent import attachments, call_requests, proposals
from chordal_worker_pool.agent.approval_rules import ApprovalRule
from chordal_worker_pool.agent.proposals import CannotRunAsApproved, CheckedCall
from chordal_worker_pool.tools.python import Tool, WithImages
from chordal_worker_pool.worker import Attempt

WRITING_TOOLS = ("Write", "Edit", "Bash")
GONE = "[Its result has been deleted.]"
Pending = NewRequest | Wait | None
"""What a call still waits for, if anything."""


@dataclass
class ToolCalls:
    attempt: Attempt
    tools: Mapping[str, Tool]
    approvals: Mapping[str, ApprovalRule]
    """By each tool's `use`."""
    history: ToolHistory
    conversation: Conversation
    lines: Sequence[str]
    """See `Query.lines`."""

    async def finish_step(self) -> None:
        """Returns once every call of the last reply has a result. Otherwise parks the subtask."""
        lease, worker = self.attempt.lease, self.attempt.worker
        while waiting := [each for each in self.history.update().last_step if each.result is None]:
            await lease.stop_if_asked()
            unknown = {each.call.tool for each in waiting} - self.tools.keys()
            roles = (worker.team.tool_role(worker.name, name) for name in unknown)
            await rollouts.leave_to_newer(worker.node, lease, roles)
            # One call's failure must not cut off another in the middle of its side effect.
            calls = map(self._carry_out, self._first_of_each(waiting))
            ends = await asyncio.gather(*calls, return_exceptions=True)
            for end in ends:
                if isinstance(end, BaseException):
                    raise end
            # What one call has just done may change what another must ask.
            if all(ends):
                lease.tools = tool_history.uses(self.history.update().calls)
                for end in ends:
                    if isinstance(end, Wait):
                        await effects.wait_for(lease, end.effect)
                await ask_person(lease, *(end for end in ends if isinstance(end, NewRequest)))

    def _first_of_each(self, waiting: Sequence[ToolCallRecord]) -> list[ToolCallRecord]:
        """Of two effects that are the same call, the second must know how the first ended."""
        first: dict[object, ToolCallRecord] = {}
        for each in waiting:
            is_effect = (tool := self.tools.get(each.call.tool)) and not tool.repeatable
            first.setdefault(self._digest_of(each) if is_effect else each.number, each)
        return list(first.values())

    async def _carry_out(self, entry: ToolCallRecord) -> Pending:
        lease, call, tool = self.attempt.lease, entry.call, self.tools.get(entry.call.tool)
        request = call_requests.last(lease, entry)
        match decide.by_verdict(questions.as_asked(lease, request)), request:
            case KeepAsking(), NewRequest(kind=kind) as request:
                expires = tool.spec.approval_expires if tool and kind == "approval" else None
                return dataclasses.replace(request, expires=expires)
            case Refuse(), NewRequest(about=about) as request:
                said = lease.resolutions[about]
                return await self._answer(entry, *call_requests.result_of(request, said))
        try:
            if call.tool == RESULT_TOOL.name and self.conversation.can_page:
                page = self.conversation.page(call.arguments or {})
                return await self._answer(entry, "worked", page)
            if tool is None:
                known = f"Your tools are: {listed(self.tools, 100)}." if self.tools else ""
                text = f'There is no tool "{clip(call.tool, 80)}". {known or "You have none."}'
                raise InputError(text)
            if call.arguments is None:
                raise InputError(
                    "The arguments are cut off or are not valid JSON. Send the call again, with "
                    "no text around it, and shorter if it was long."
                )
            checked = await proposals.as_made(tool, call.arguments)
        except InputError as error:
            unsure = "The call was cut off, and may have taken effect. " if entry.starts else ""
            return await self._answer(entry, "not_run", f"{unsure}{error}")
        return await self._as_decided(entry, tool, checked, request)

    async def _as_decided(
        self, entry: ToolCallRecord, tool: Tool, checked: CheckedCall, request: NewRequest | None
    ) -> Pending:
        lease, made, why = self.attempt.lease, entry.call.arguments or {}, ""
        asked = questions.as_asked(lease, request)
        if request and asked:
            try:
                said = lease.resolutions[request.about]
                checked = await proposals.as_approved(tool, made, request, said)
            except CannotRunAsApproved as error:
                asked, why = None, str(error)
        rule, digests = self.approvals[tool.spec.use], checked.proposal.digests
        is_needed = not asked and (why or await rule.needed(self.attempt, tool, checked.arguments))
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
        before = self._same_before(entry)
        call = decide.Call(
            sum(each.outcome in ("worked", "replayed") for each in before), bool(is_needed)
        )
        decision, other = decide.decide(call, traits, found.record, asked), None
        if isinstance(decision, Ask) and not request:
            other = await threads.same_in_other_turn(lease, query.digests)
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
                return call_requests.new(lease, entry, tool, decision, checked.proposal, why)
            case Run(again=Earlier() as again):
                if as_before := await self._as_it_ran(entry, tool, again):
                    return await self._run(entry, tool, as_before, found, decision)
                if again.state == "done":
                    return await self._replay(entry, again)
                if not (asked and again.number in asked.shown):
                    ask = Ask([again], again)
                    return call_requests.new(lease, entry, tool, ask, checked.proposal)
                return await self._run(entry, tool, checked, found, Run(None, [again.number]))
            case Run():
                return await self._run(entry, tool, checked, found, decision)
        return await self._answer(entry, "not_run", call_requests.WITHDRAWN)

    async def _as_it_ran(
        self, entry: ToolCallRecord, tool: Tool, effect: Earlier
    ) -> CheckedCall | None:
        [stored] = await effects.read(self.attempt.lease, effect.number)
        return proposals.as_it_ran(tool, entry.call.arguments or {}, stored)

    async def _replay(self, entry: ToolCallRecord, effect: Earlier) -> Pending:
        [stored] = await effects.read(self.attempt.lease, effect.number)
        return await self._answer(entry, "replayed", REPLAYED + stored.result.get("text", GONE))

    async def _run(
        self, entry: ToolCallRecord, tool: Tool, call: CheckedCall, found: Found, how: Run
    ) -> Pending:
        lease, copy = self.attempt.lease, self.attempt.subtask_files.copy
        key = (how.again and how.again.key) or found.new_key(lease.key, call.proposal.digests[0])
        past = await self._stand_in(entry, tool, call)
        # Calls on files take turns, so that each is journaled with just what it wrote.
        on_files = copy and tool.spec.use in WORKSPACE_TOOLS
        async with copy.turn if copy and on_files else contextlib.nullcontext():
            if (effect := await self._start(entry, tool, call, found, how, key)) is None:
                return None
            try:
                with tracing.span("execute_tool", entry.call.tool) as facts:
                    facts["gen_ai.tool.name"] = entry.call.tool
                    returned = await self._call(tool, call.arguments, key, past)
            except CrashesAlone:
                raise
            except (CodeFailed, InputError) as error:
                return await self._failed(entry, tool, call, effect, error)
            text, images = returned if isinstance(returned, WithImages) else (returned, [])
            stored = await attachments.stored(lease, images) if images else []
            return await self._ended(entry, tool, call, effect, "done", text, stored)

    async def _start(
        self, entry: ToolCallRecord, tool: Tool, call: CheckedCall, found: Found, how: Run, key: str
    ) -> int | None:
        lease, began = self.attempt.lease, ToolStarted(tool=clip(entry.call.tool, 80))
        request, proposal = call_requests.last(lease, entry), call.proposal
        if tool.repeatable and not (request or how.again):
            if lease.is_listened_to:
                await record(lease, event=began)
            return 0
        said = lease.resolutions.get(request.about) if request else None
        started = Started(
            call=entry.number,
            keyed=tool.keyed,
            key=key if tool.keyed else None,
            arguments=None if proposal.original is None else proposal.given,
            by=said.by if said and said.arguments else None,
        )
        return await effects.start(
            lease,
            found,
            proposal,
            started,
            key=started.key,
            again=how.again.number if how.again else None,
            supersedes=how.supersedes,
            approval=request.about if request else None,
            event=began,
        )

    async def _stand_in(
        self, entry: ToolCallRecord, tool: Tool, call: CheckedCall
    ) -> PastCall | None:
        if tool.spec.use in BUILT_IN_TOOLS or not self.attempt.lease.job_settings.eval:
            return None
        name, proposal = entry.call.tool, call.proposal
        return await eval_replay.stand_in(
            self.attempt.lease,
            name,
            proposal.arguments,
            lambda past: (
                past.tool == name and proposals.digest_of(tool, past.arguments) in proposal.digests
            ),
            proposal.is_effect and name not in self.attempt.worker.team.fake_tools,
            sum(each.outcome != "not_run" for each in self._same_before(entry)),
        )

    async def _call(
        self, tool: Tool, arguments: dict[str, Any], key: str, past: PastCall | None
    ) -> str | WithImages:
        if past:
            return as_text(eval_replay.result_of(past))
        if fake := self.attempt.worker.team.fake_tools.get(tool.definition.name):
            hidden = {"context": self.attempt.assignment.context, "idempotency_key": key}
            return await fake(to_jsonable_python(arguments, by_alias=True), hidden)
        return await tool.run(self.attempt, arguments, key)

    async def _failed(
        self, entry: ToolCallRecord, tool: Tool, call: CheckedCall, effect: int, error: Exception
    ) -> Pending:
        node, text = self.attempt.worker.node, f"{FAILED}{error}"
        state = "failed" if isinstance(error, KnownFailure) or tool.repeatable else "unknown"
        if tool.repeatable or tool.keyed:
            await sick_machine.check(node)
            if node.sick:
                return None  # It is handed back, and runs on a healthy machine.
        elif isinstance(error, ProcessDied):
            # As after any crash, the call has no result, and a person is asked.
            await record(self.attempt.lease, effect=effects.ended(effect, state, _safe(text)))
            return None
        return await self._ended(entry, tool, call, effect, state, text)

    async def _ended(
        self,
        entry: ToolCallRecord,
        tool: Tool,
        call: CheckedCall,
        effect: int,
        state: str,
        text: str,
        images: Sequence[Attachment] = (),
    ) -> Pending:
        outcome: Outcome = "worked" if state == "done" else "failed"
        if call.proposal.original is not None:
            given = as_text(call.proposal.given)
            text = f"{CORRECTED}{given}]\n{text}"
        ended = effects.ended(effect, state, _safe(text)) if effect else None
        text += UNSURE if state == "unknown" else ""
        files, note = None, ""
        if tool.spec.use in WRITING_TOOLS:
            try:
                files, note = await self.attempt.subtask_files.save()
            except InputError as error:
                outcome, note = "failed", f"[Nothing can be kept until you fix this. {error}]"
        text = f"{text}\n{note}" if note else text
        return await self._answer(entry, outcome, text, files, images, ended)

    def _digest_of(self, entry: ToolCallRecord) -> str:
        if entry.digest is None:
            entry.digest = self._digest(entry.call.tool, entry.call.arguments or {})
        return entry.digest

    def _digest(self, name: str, arguments: dict[str, Any]) -> str:
        if (tool := self.tools.get(name)) is None:
            return call_digests.of_tool(name, arguments, {})
        return proposals.digest_of(tool, arguments)

    def _same_before(self, entry: ToolCallRecord, earlier_steps: bool = False) -> list[Result]:
        """The results that its attempt has had for the same call."""
        name, digest = entry.call.tool, self._digest_of(entry)
        return [
            each.result
            for each in self.history.of_attempt(self.attempt.lease.attempt)
            if each.result and each.call.tool == name
            if each.step < entry.step or not earlier_steps
            if self._digest_of(each) == digest
            or (each.corrected is not None and self._digest(name, each.corrected) == digest)
        ]

    async def _answer(
        self,
        entry: ToolCallRecord,
        outcome: Outcome,
        text: str,
        files: str | None = None,
        images: Sequence[Attachment] = (),
        effect: dict[str, Any] | None = None,
    ) -> Pending:
        text, before = _safe(text), self._same_before(entry, earlier_steps=True)
        repeated = any((each.text, each.attachments) == (text, list(images)) for each in before)
        result = Result(
            call=entry.number,
            text=text + (REPEATED if repeated else ""),
            outcome=outcome,
            files=files,
            repeated=repeated,
            attachments=list(images),
        )
        event = ToolCalled(tool=clip(entry.call.tool, 80), outcome=outcome)
        await record(self.attempt.lease, result, event=event, effect=effect)
        return None


def _traits(tool: Tool) -> decide.Tool:
    return decide.Tool(
        repeatable=tool.repeatable,
        keyed=tool.keyed,
        declared=bool(tool.spec.approval) or tool.keyed,
        allows_duplicates=tool.spec.duplicates == "allow",
        replayable=tool.spec.use not in WORKSPACE_TOOLS,
    )


def _safe(text: str) -> str:
    return excerpt(secrets.hide(valid_text(text)), size_limits.TOOL_RESULT_CHARACTERS)
