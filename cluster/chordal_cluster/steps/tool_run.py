"""Runs one tool call that may run: records its start, calls the tool, and records how it ended."""

import contextlib
import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from chordal_cluster import secrets
from chordal_cluster.runtime import sick_machine
from chordal_cluster.runtime.isolation.team_function import CrashesAlone, ProcessDied
from chordal_cluster.steps import call_requests, proposals
from chordal_cluster.steps.actor import Actor
from chordal_cluster.steps.decide import Run
from chordal_cluster.steps.proposals import CheckedCall
from chordal_cluster.steps.tool_results import ToolResults, safe
from chordal_cluster.steps.tools import Output, Saved, Tool
from chordal_cluster.store import effects
from chordal_cluster.store.effects import Found
from chordal_cluster.store.tool_history import ToolCallRecord
from chordal_schemas import size_limits
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure
from chordal_schemas.events import ToolStarted
from chordal_schemas.hooks import ToolCall
from chordal_schemas.journal import CORRECTED, FAILED, UNSURE, Attachment, Outcome, Started
from chordal_schemas.team.spec import WORKSPACE_TOOLS
from chordal_schemas.text import as_text, clip

log = logging.getLogger("chordal")
WITHHELD = "[The result is withheld, since a hook failed on it.]"


@dataclass
class ToolRun:
    actor: Actor
    results: ToolResults
    entry: ToolCallRecord
    tool: Tool
    call: CheckedCall

    async def run(self, found: Found, how: Run) -> None:
        """The call may be left with no result, and is then decided afresh."""
        digest, hooks = self.call.proposal.digests[0], self.actor.hooks
        key = (how.again and how.again.key) or found.new_key(self.actor.work.key, digest)
        hooked = self._for_hooks(key) if hooks else None
        try:
            if hooked:
                await hooks.before_call("before_tool", hooked)
        except KnownFailure as refusal:
            return await self.results.refuse(
                self.entry, secrets.hide_in_error(f"Not run. {refusal}")
            )
        async with self.tool.lock(self.actor):
            if (effect := await self._start(found, how, key)) is None:
                return None
            try:
                output = await self._call(key, hooked)
            except CrashesAlone:
                raise
            except (CodeFailed, InputError) as error:
                output = await self._after_hooks(hooked, Output(str(error)))
                return await self._failed(effect, error, output.text)
            output = await self._after_hooks(hooked, output)
            return await self._ended(effect, "done", output.text, output.images)

    def _for_hooks(self, key: str) -> ToolCall:
        tool, proposal = self.tool, self.call.proposal
        return ToolCall(
            **self.actor.hooks.about(),
            tool=self.entry.call.tool,
            arguments=copy.deepcopy(self.call.arguments),
            key=key,
            is_effect=proposal.is_effect,
            is_built_in=tool.is_built_in,
            is_same=lambda other: proposals.digest_of(tool, other) in proposal.digests,
            times_made=sum(e.outcome != "not_run" for e in self.results.same_before(self.entry)),
        )

    async def _call(self, key: str, hooked: ToolCall | None) -> Output:
        with contextlib.ExitStack() as stack:
            for each in hooked.during if hooked else ():
                stack.enter_context(each)
            if hooked and hooked.instead:
                return Output(size_limits.as_result(await hooked.instead()))
            output = await self.tool.run(self.actor, self.call.arguments, key)
        return output if isinstance(output, Output) else Output(output)

    async def _after_hooks(self, hooked: ToolCall | None, output: Output) -> Output:
        """The call has happened whatever they do, so their failure is not the call's."""
        try:
            text = await self.actor.hooks.after_tool(hooked, output.text) if hooked else output.text
        except (KnownFailure, InputError) as error:
            # Its error may quote the very result that it was to hide.
            log.warning("%s", error)
            return Output(WITHHELD)
        return Output(text, output.images)

    async def _start(self, found: Found, how: Run, key: str) -> int | None:
        """See `effects.start`."""
        tool, proposal = self.tool, self.call.proposal
        request = call_requests.last(self.actor.journal, self.entry)
        began = ToolStarted(tool=clip(self.entry.call.tool, 80))
        if tool.repeatable and not (request or how.again):
            if self.actor.journal.is_listened_to:
                await self.actor.journal.record(event=began)
            return 0
        said = self.actor.journal.resolutions.get(request.about) if request else None
        started = Started(
            call=self.entry.number,
            keyed=tool.keyed,
            key=key if tool.keyed else None,
            arguments=None if proposal.original is None else proposal.given,
            by=said.by if said and said.arguments else None,
        )
        return await effects.start(
            self.actor.journal,
            found,
            proposal,
            started,
            key=started.key,
            again=how.again.number if how.again else None,
            supersedes=how.supersedes,
            approval=request.about if request else None,
            event=began,
        )

    async def _failed(self, effect: int, error: Exception, said: str) -> None:
        node, tool, text = self.actor.node, self.tool, FAILED + said
        if tool.spec.use not in WORKSPACE_TOOLS:
            text = secrets.hide_in_error(text)
        state = "failed" if isinstance(error, KnownFailure) or tool.repeatable else "unknown"
        if tool.repeatable or tool.keyed:
            await sick_machine.check(node)
            if node.sick:
                return  # It is handed back, and runs on a healthy machine.
        elif isinstance(error, ProcessDied):
            # As after any crash, the call has no result, and a person is asked.
            await self.actor.journal.record(effect=effects.ended(effect, state, safe(text)))
            return
        await self._ended(effect, state, text)

    async def _ended(
        self, effect: int, state: str, text: str, images: Sequence[Attachment] = ()
    ) -> None:
        outcome: Outcome = "worked" if state == "done" else "failed"
        if self.call.proposal.original is not None:
            text = f"{CORRECTED}{as_text(self.call.proposal.given)}]\n{text}"
        ended = effects.ended(effect, state, safe(text)) if effect else None
        text += UNSURE if state == "unknown" else ""
        try:
            saved = await self.tool.save(self.actor)
        except InputError as error:
            warning = f"[Nothing can be kept until you fix this. {error}]"
            outcome, saved = "failed", Saved(warning=warning)
        text = f"{text}\n{saved.warning}" if saved.warning else text
        await self.results.answer(self.entry, outcome, text, saved, images, ended)
