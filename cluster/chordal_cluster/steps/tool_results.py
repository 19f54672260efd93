"""Gives tool calls their results, and knows which ones an attempt has had before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.steps import proposals
from chordal_cluster.steps.tools import Saved, Tool
from chordal_cluster.store import call_digests
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.tool_history import ToolCallRecord, ToolHistory
from chordal_schemas import size_limits
from chordal_schemas.events import ToolCalled
from chordal_schemas.journal import (
    REPEATED,
    Attachment,
    Outcome,
    Result,
)
from chordal_schemas.text import clip, excerpt, valid_text


@dataclass
class ToolResults:
    journal: Journal
    tools: Mapping[str, Tool]
    history: ToolHistory

    def digest_of(self, entry: ToolCallRecord) -> str:
        if entry.digest is None:
            entry.digest = self._digest(entry.call.tool, entry.call.arguments or {})
        return entry.digest

    def _digest(self, name: str, arguments: dict[str, Any]) -> str:
        if (tool := self.tools.get(name)) is None:
            return call_digests.of_tool(name, arguments, {})
        return proposals.digest_of(tool, arguments)

    def same_before(self, entry: ToolCallRecord, earlier_steps: bool = False) -> list[Result]:
        """The results that its attempt has had for the same call."""
        name, digest = entry.call.tool, self.digest_of(entry)
        return [
            each.result
            for each in self.history.of_attempt(self.journal.attempt)
            if each.result and each.call.tool == name
            if each.step < entry.step or not earlier_steps
            if self.digest_of(each) == digest
            or (each.corrected is not None and self._digest(name, each.corrected) == digest)
        ]

    async def refuse(self, entry: ToolCallRecord, why: str) -> None:
        unsure = "The call was cut off, and may have taken effect. " if entry.starts else ""
        await self.answer(entry, "not_run", unsure + why)

    async def answer(
        self,
        entry: ToolCallRecord,
        outcome: Outcome,
        text: str,
        saved: Saved | None = None,
        images: Sequence[Attachment] = (),
        effect: dict[str, Any] | None = None,
    ) -> None:
        text, before = safe(text), self.same_before(entry, earlier_steps=True)
        repeated = any((each.text, each.attachments) == (text, list(images)) for each in before)
        result = Result(
            call=entry.number,
            text=text + (REPEATED if repeated else ""),
            outcome=outcome,
            files=saved and saved.files,
            repository=saved and saved.repository,
            repeated=repeated,
            attachments=list(images),
        )
        event = ToolCalled(tool=clip(entry.call.tool, 80), outcome=outcome)
        await self.journal.record(result, event=event, effect=effect)


def safe(text: str) -> str:
    return excerpt(secrets.hide(valid_text(text)), size_limits.TOOL_RESULT_CHARACTERS)
