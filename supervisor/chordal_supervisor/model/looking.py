"""The tools with which the supervisor's model looks at files and outputs before it decides."""

import asyncio
from typing import Any

from pydantic import ValidationError, validate_call
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.context.trimmed_journal import page_of
from chordal_cluster.steps.tools import Arguments, Tool
from chordal_cluster.workspace.tools import glob_grep, paths, read
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Reply
from chordal_schemas.team.spec import ToolSpec
from chordal_schemas.text import as_text, excerpt, valid_text
from chordal_supervisor.supervisor import Supervisor

SIZE = 24_000
"""For all the calls of one reply."""
_validated = validate_call(config={"arbitrary_types_allowed": True})
ON_FILES: dict[str, Any] = {
    "Read": _validated(read.read),
    "Glob": _validated(glob_grep.glob),
    "Grep": _validated(glob_grep.grep),
}
DEFAULTS: dict[str, dict[str, Any]] = {"Read": {"limit": 400}, "Grep": {"output_mode": "content"}}


class LookingTool(Tool):
    is_built_in = True

    def __init__(self, definition: ToolDefinition) -> None:
        self.definition, self.spec = definition, ToolSpec(use=definition.name)

    def checked(self, arguments: Arguments) -> Arguments:
        return DEFAULTS.get(self.spec.use, {}) | _given(arguments)

    def lock(self, supervisor: Supervisor) -> asyncio.Lock:
        return supervisor.visible.lock

    async def run(self, supervisor: Supervisor, arguments: Arguments, key: str) -> str:
        path = str(arguments.get("file_path") or arguments.get("path") or ".")
        if paths.spelled(path) in await supervisor.visible.hidden():
            raise InputError(f"{path} was changed by a worker whose work is private.")
        try:
            text = await ON_FILES[self.spec.use](await supervisor.visible.copy(), **arguments)
        except ValidationError as error:
            wrong = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            raise InputError(f"Wrong arguments: {wrong}") from None
        reply = next(each for each in reversed(supervisor.journal) if isinstance(each, Reply))
        return excerpt(secrets.hide(valid_text(str(text))), max(SIZE // reply.call_count, 6200))


def page(supervisor: Supervisor, conversation: Conversation, arguments: Arguments) -> str | None:
    """Of a subtask's output, or of an earlier step."""
    if not conversation.can_page:
        return None
    name = str(arguments.get("id"))
    is_position = name.isdecimal() and int(name) in conversation.shown.kept
    if name in supervisor.history.by_id and not is_position:
        shown = supervisor.history.by_id[name].shown
        return page_of(shown.error or as_text(shown.output), _given(arguments))
    return conversation.page(_given(arguments))


def _given(arguments: Arguments) -> Arguments:
    """A small model fills in every field that it is offered."""
    return {k: v for k, v in arguments.items() if v not in ("", None) and k != "copy"}
