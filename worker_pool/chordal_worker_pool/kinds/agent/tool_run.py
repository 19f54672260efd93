"""Runs one tool call that may run: records its start, calls the tool, and records how it ended."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_core import to_jsonable_python

from chordal_cluster import secrets, tracing
from chordal_cluster.runtime import sick_machine
from chordal_cluster.runtime.isolation.team_function import CrashesAlone, ProcessDied
from chordal_cluster.steps.decide import Run
from chordal_cluster.store import effects
from chordal_cluster.store.effects import Found
from chordal_cluster.store.tool_history import ToolCallRecord
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure
from chordal_schemas.events import ToolStarted
from chordal_schemas.journal import (
    CORRECTED,
    FAILED,
    UNSURE,
    Attachment,
    Outcome,
    Started,
)
from chordal_schemas.submission import PastCall
from chordal_schemas.team.spec import BUILT_IN_TOOLS, WORKSPACE_TOOLS
from chordal_schemas.text import as_text, clip
from chordal_worker_pool import eval_replay
from chordal_worker_pool.kinds.agent import attachments, call_requests, proposals
from chordal_worker_pool.kinds.agent.proposals import CheckedCall
from chordal_worker_pool.kinds.agent.tool_results import ToolResults, safe
from chordal_worker_pool.tools.python import Tool, WithImages
from chordal_worker_pool.worker import Attempt

WRITING_TOOLS = ("Write", "Edit", "Bash")


@dataclass
class ToolRun:
    attempt: Attempt
    results: ToolResults
    entry: ToolCallRecord
    tool: Tool
    call: CheckedCall

    async def run(self, found: Found, how: Run) -> None:
        """The call may be left with no result, and is then decided afresh."""
        lease, copy, name = (
            self.attempt.lease,
            self.attempt.subtask_files.copy,
            self.entry.call.tool,
        )
        digest = self.call.proposal.digests[0]
        key = (how.again and how.again.key) or found.new_key(self.attempt.work.key, digest)
        past = await self._stand_in()
        # Calls on files take turns, so that each is journaled with just what it wrote.
        on_files = self.tool.spec.use in WORKSPACE_TOOLS
        async with copy.turn if copy and on_files else contextlib.nullcontext():
            if (effect := await self._start(found, how, key)) is None:
                return
            try:
                with tracing.span("execute_tool", name) as facts:
                    facts["gen_ai.tool.name"] = name
                    returned = await self._call(key, past)
            except CrashesAlone:
                raise
            except (CodeFailed, InputError) as error:
                await self._failed(effect, error)
            else:
                text, images = returned if isinstance(returned, WithImages) else (returned, [])
                if self._shows_a_users_document():
                    secrets.spare_document(text)
                stored = await attachments.stored(lease, images) if images else []
                await self._ended(effect, "done", text, stored)

    def _shows_a_users_document(self) -> bool:
        use, files = self.tool.spec.use, self.attempt.subtask_files
        name = str(self.call.arguments.get("file_path"))
        as_submitted = name in files.submitted and files.submitted[name] == files.files.get(name)
        return use == "Search" or (use == "Read" and as_submitted)

    async def _start(self, found: Found, how: Run, key: str) -> int | None:
        """See `effects.start`."""
        tool, proposal = self.tool, self.call.proposal
        request = call_requests.last(self.attempt.journal, self.entry)
        began = ToolStarted(tool=clip(self.entry.call.tool, 80))
        if tool.repeatable and not (request or how.again):
            if self.attempt.journal.is_listened_to:
                await self.attempt.journal.record(event=began)
            return 0
        said = self.attempt.journal.resolutions.get(request.about) if request else None
        started = Started(
            call=self.entry.number,
            keyed=tool.keyed,
            key=key if tool.keyed else None,
            arguments=None if proposal.original is None else proposal.given,
            by=said.by if said and said.arguments else None,
        )
        return await effects.start(
            self.attempt.journal,
            found,
            proposal,
            started,
            key=started.key,
            again=how.again.number if how.again else None,
            supersedes=how.supersedes,
            approval=request.about if request else None,
            event=began,
        )

    async def _stand_in(self) -> PastCall | None:
        name, proposal = self.entry.call.tool, self.call.proposal
        if self.tool.spec.use in BUILT_IN_TOOLS or not self.attempt.settings.eval:
            return None

        def is_same(past: PastCall) -> bool:
            digest = past.tool == name and proposals.digest_of(self.tool, past.arguments)
            return digest in proposal.digests

        is_real = proposal.is_effect and name not in self.attempt.worker.team.fake_tools
        times = sum(each.outcome != "not_run" for each in self.results.same_before(self.entry))
        return await eval_replay.stand_in(
            self.attempt, name, proposal.arguments, is_same, is_real, times
        )

    async def _call(self, key: str, past: PastCall | None) -> str | WithImages:
        if past:
            return as_text(eval_replay.result_of(past))
        if fake := self.attempt.worker.team.fake_tools.get(self.tool.definition.name):
            hidden = {"context": self.attempt.assignment.context, "idempotency_key": key}
            return await fake(to_jsonable_python(self.call.arguments, by_alias=True), hidden)
        return await self.tool.run(self.attempt, self.call.arguments, key)

    async def _failed(self, effect: int, error: Exception) -> None:
        node, tool, text = self.attempt.worker.node, self.tool, f"{FAILED}{error}"
        if tool.spec.use not in WORKSPACE_TOOLS:
            text = secrets.hide_in_error(text)
        state = "failed" if isinstance(error, KnownFailure) or tool.repeatable else "unknown"
        if tool.repeatable or tool.keyed:
            await sick_machine.check(node)
            if node.sick:
                return  # It is handed back, and runs on a healthy machine.
        elif isinstance(error, ProcessDied):
            # As after any crash, the call has no result, and a person is asked.
            await self.attempt.journal.record(effect=effects.ended(effect, state, safe(text)))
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
        saved, note = None, ""
        if self.tool.spec.use in WRITING_TOOLS:
            try:
                saved, note = await self.attempt.subtask_files.save()
            except InputError as error:
                outcome, note = "failed", f"[Nothing can be kept until you fix this. {error}]"
        text = f"{text}\n{note}" if note else text
        await self.results.answer(self.entry, outcome, text, saved, images, ended)
