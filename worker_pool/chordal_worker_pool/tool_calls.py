"""Carries out the tool calls of one reply, in parallel, never repeating a side effect blindly."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster import fingerprint, secrets, tracing
from chordal_cluster.calls import CodeFailed
from chordal_cluster.store.lease import Ask
from chordal_schemas import bounds
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Outcome, Resolution, Result, Started
from chordal_schemas.team import WORKSPACE_TOOLS
from chordal_schemas.text import clip, listed
from chordal_worker_pool import ledger, sameness
from chordal_worker_pool.approvals import Approval
from chordal_worker_pool.isolation import ProcessDied
from chordal_worker_pool.ledger import Effect, Ledger
from chordal_worker_pool.tools import HIDDEN, Tool, parameters_of
from chordal_worker_pool.worker import Attempt

WRITING_TOOLS = ("Write", "Edit", "Bash")
REPLAYED = "[An earlier attempt made this same call, so it was not run again. It returned:]\n"


@dataclass
class ToolCalls:
    attempt: Attempt
    tools: Mapping[str, Tool]
    approvals: Mapping[str, Approval]
    """By each tool's `use`."""
    ledger: Ledger
    earlier: Sequence[Effect]
    """The side effects of this worker's earlier attempts and redos."""

    async def finish_step(self) -> None:
        """Returns once every call of the last reply has a result. Otherwise parks the subtask."""
        lease = self.attempt.lease
        while waiting := [each for each in self.ledger.update().last_step if each.result is None]:
            await lease.stop_if_asked()
            # One call's failure must not cut off another in the middle of its side effect.
            ends = await asyncio.gather(*map(self._carry_out, waiting), return_exceptions=True)
            for end in ends:
                if isinstance(end, BaseException):
                    raise end
            if asks := [end for end in ends if isinstance(end, Ask)]:
                lease.tools = ledger.uses(self.ledger.update().calls)
                await lease.ask(*asks)

    async def _carry_out(self, effect: Effect) -> Ask | None:
        lease, call = self.attempt.lease, effect.call
        tool = self.tools.get(call.tool)
        if tool is None:
            gone = "The call was cut off, and may have taken effect. " if effect.starts else ""
            known = (
                f"Your tools are: {listed(self.tools, 100)}." if self.tools else "You have none."
            )
            text = f'{gone}There is no tool "{clip(call.tool, 80)}". {known}'
            return await self._answer(effect, "not_run", text)
        try:
            if call.arguments is None:
                raise InputError(
                    "The arguments are cut off or are not valid JSON. Send them again."
                )
            arguments = tool.checked(call.arguments)
        except InputError as error:
            return await self._answer(effect, "not_run", str(error))

        occurrence = ledger.occurrence(
            effect, self._same(effect, self.ledger.of_attempt(lease.attempt))
        )
        blind = not (tool.repeatable or tool.keyed)
        # What a command prints depends on the files, so an earlier attempt's result will not do.
        on_files = tool.spec.use in WORKSPACE_TOOLS
        twin = self._twin(effect, occurrence) if blind and not (effect.starts or on_files) else None
        if twin and twin.result:
            return await self._answer(effect, "replayed", REPLAYED + twin.result.text)
        if blind and (effect.starts or twin):
            ask = self._about_cut_off(effect)
        elif await self.approvals[tool.spec.use].needed(tool, arguments, lease.setting.context):
            ask = self._about_approval(effect, tool)
        else:
            ask = None
        if ask:
            said = lease.resolutions.get(ask.about)
            if said is None:
                return ask
            if said.verdict == "answered":
                return await self._answer(effect, "worked", said.text)
            if said.verdict != "approved":
                return await self._answer(effect, *_refusal(ask, said))

        key = fingerprint.digest(lease.key, self._meaning(effect), occurrence)
        copy = self.attempt.desk.copy
        # Calls on files take turns, so that each is journaled with just what it wrote.
        async with copy.turn if copy and on_files else contextlib.nullcontext():
            return await self._run(effect, tool, arguments, key)

    async def _run(
        self, effect: Effect, tool: Tool, arguments: dict[str, Any], key: str
    ) -> Ask | None:
        started = Started(call=effect.number)
        if not tool.repeatable and not await self.attempt.lease.record(started, unless_paused=True):
            return None
        outcome: Outcome = "worked"
        try:
            with tracing.span("execute_tool", effect.call.tool) as facts:
                facts["gen_ai.tool.name"] = effect.call.tool
                text = await tool.run(self.attempt, arguments, key)
        except (CodeFailed, InputError) as error:
            if isinstance(error, ProcessDied) and not (tool.repeatable or tool.keyed):
                return None  # As after any crash, a person is asked.
            outcome, text = "failed", f"The tool failed: {error}"
        files, note = None, ""
        if tool.spec.use in WRITING_TOOLS:
            try:
                files, note = await self.attempt.desk.save()
            except InputError as error:
                outcome, note = "failed", f"[Nothing can be kept until you mend this. {error}]"
        return await self._answer(effect, outcome, f"{text}\n{note}" if note else text, files)

    def _meaning(self, effect: Effect) -> str:
        if effect.meaning is None:
            schema = self.tools[effect.call.tool].definition.parameters_json_schema
            arguments = sameness.canonical(self._shown(effect), schema)
            effect.meaning = fingerprint.digest(effect.call.tool, arguments)
        return effect.meaning

    def _same(self, effect: Effect, among: Sequence[Effect]) -> list[Effect]:
        named = (each for each in among if each.call.tool == effect.call.tool)
        return [each for each in named if self._meaning(each) == self._meaning(effect)]

    def _twin(self, effect: Effect, occurrence: int) -> Effect | None:
        """The same call in an earlier attempt, if it took effect there or may have."""
        same = self._same(effect, self.earlier)
        finished = [each for each in same if each.result]
        if occurrence < len(finished):
            return finished[occurrence]
        return (
            same[-1] if same and same[-1].result is None and occurrence == len(finished) else None
        )

    def _about_cut_off(self, effect: Effect) -> Ask:
        text = (
            f"{self.attempt.worker.name} was cut off while it called {effect.call.tool}, which "
            "may or may not have taken effect. Find out. Then approve to run it again, reject to "
            "tell the model that it failed, or answer with its result."
        )
        about = f"cut:{effect.step}:{effect.number}:{effect.starts}"
        return Ask(about, "escalation", text, effect.call.tool, self._shown(effect))

    def _about_approval(self, effect: Effect, tool: Tool) -> Ask:
        text = f"{self.attempt.worker.name} wants to call {effect.call.tool}."
        about, expires = f"call:{effect.step}:{effect.number}", tool.spec.approval_expires
        return Ask(about, "approval", text, effect.call.tool, self._shown(effect), expires)

    def _shown(self, effect: Effect) -> dict[str, object]:
        visible = parameters_of(self.tools[effect.call.tool])
        arguments = effect.call.arguments or {}
        return {k: v for k, v in arguments.items() if k in visible or k not in HIDDEN}

    async def _answer(
        self, effect: Effect, outcome: Outcome, text: str, files: str | None = None
    ) -> Ask | None:
        lease = self.attempt.lease
        text = secrets.hide(bounds.as_result(text))
        if any(
            each.step < effect.step and each.call == effect.call and each.result.text == text
            for each in self.ledger.of_attempt(lease.attempt)
            if each.result
        ):
            text += ledger.REPEATED
        event = {"kind": "tool_call", "tool": clip(effect.call.tool, 80), "outcome": outcome}
        result = Result(call=effect.number, text=text, outcome=outcome, files=files)
        await lease.record(result, event=event)
        return None


def _refusal(ask: Ask, said: Resolution) -> tuple[Outcome, str]:
    if ask.kind != "approval":
        return "failed", f"The call failed. {said.text}".strip()
    why = "was not approved in time" if said.verdict == "expired" else "was rejected"
    return "not_run", f"The call {why}, and did not run. {said.text}".strip()
