"""The tools with which the supervisor's model looks at files and outputs before it decides."""

from typing import Any

from pydantic import ValidationError, validate_call

from chordal_cluster import secrets
from chordal_cluster.models.context.conversation import Conversation
from chordal_cluster.models.context.trimmed_journal import RESULT_TOOL, page_of
from chordal_cluster.workspace.tools import glob_grep, paths, read_write_edit
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Call, Reply, Result
from chordal_schemas.text import as_text, excerpt, valid_text
from chordal_supervisor.supervisor import Supervisor

SIZE = 24_000
"""For all the calls of one reply."""
_validated = validate_call(config={"arbitrary_types_allowed": True})
ON_FILES: dict[str, Any] = {
    "Read": _validated(read_write_edit.read),
    "Glob": _validated(glob_grep.glob),
    "Grep": _validated(glob_grep.grep),
}
DEFAULTS: dict[str, dict[str, Any]] = {"Read": {"limit": 400}, "Grep": {"output_mode": "content"}}


def only_looks(reply: Reply, conversation: Conversation) -> bool:
    offered = {tool.name for tool in conversation.tools} & {*ON_FILES, RESULT_TOOL.name}
    return bool(reply.calls) and all(call.tool in offered for call in reply.calls)


async def results(supervisor: Supervisor, conversation: Conversation, reply: Reply) -> list[Result]:
    found = []
    for number, call in enumerate(reply.calls):
        outcome: Any = "worked"
        try:
            text = await _look(supervisor, conversation, call)
        except InputError as error:
            outcome, text = "failed", str(error)
        except ValidationError as error:
            wrong = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            outcome, text = "not_run", f"Wrong arguments: {wrong}"
        text = excerpt(secrets.hide(valid_text(text)), max(SIZE // len(reply.calls), 6200))
        found.append(Result(call=number, text=text, outcome=outcome))
    return found


async def _look(supervisor: Supervisor, conversation: Conversation, call: Call) -> str:
    arguments = {
        k: v for k, v in (call.arguments or {}).items() if v not in ("", None) and k != "copy"
    }
    if call.tool == RESULT_TOOL.name:
        name = str(arguments.get("id"))
        is_position = name.isdecimal() and int(name) in conversation.shown.kept
        if name in supervisor.history.by_id and not is_position:
            shown = supervisor.history.by_id[name].shown
            return page_of(shown.error or as_text(shown.output), arguments)
        return conversation.page(arguments)
    path = str(arguments.get("file_path") or arguments.get("path") or ".")
    if paths.spelled(path) in await supervisor.visible.hidden():
        raise InputError(f"{path} was changed by a worker whose work is private.")
    arguments = DEFAULTS.get(call.tool, {}) | arguments
    return str(await ON_FILES[call.tool](await supervisor.visible.copy(), **arguments))
