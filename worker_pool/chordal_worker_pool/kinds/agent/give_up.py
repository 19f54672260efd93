"""How an agent says that it cannot do its subtask, so that this is never taken for a result."""

import re

from pydantic_ai.tools import ToolDefinition

from chordal_cluster.models.context.conversation import OPTIONAL
from chordal_cluster.models.replies import loose_json
from chordal_schemas.journal import Reply
from chordal_schemas.text import as_text, excerpt

NAME = "give_up"
CANNOT = r"(?:(?:could|can|was|am|is) ?(?:not|n?['\u2019]t)(?: able to)?|(?:(?:was|am) )?unable to)"
THING = (
    r"(?:(?:this|that|the|these)(?: \w+){0,2}? "
    r"(?:file|document|page|image|attachment|pdf|scan|item|row)s?|\S+\.[a-z]{2,4})"
)
APOLOGY = re.compile(
    r"(?i)(?:(?:I(?:['\u2019]m| am) )?sorry|unfortunately|I apologi[sz]e)?\W*(?:but )?"
    rf"(?:(?:I(?:['\u2019]m)? )?{CANNOT} (?:read|open|parse|access) {THING}"
    rf"|{THING} {CANNOT} be (?:read|opened|parsed))"
    r"(?:(?:[.,:;!]| because| as| since)(?!.*\b(?:but|so I|however|my|please)\b).{0,200})?"
)
"""A whole reply that says no more than that its input could not be read."""


def tool(has_others: bool) -> ToolDefinition:
    when = "Only if your input is unreadable"
    reason = {"properties": {"reason": {"type": "string"}}, "required": ["reason"]}
    return ToolDefinition(
        name=NAME,
        description=f"{when} or your tools are broken." if has_others else f"{when}.",
        parameters_json_schema={"type": "object", **reason},
        metadata={OPTIONAL: f'{when}, reply {{"give_up": "why"}}.'},
    )


def reason_in(reply: Reply, tool_is_ours: bool) -> str | None:
    for call in reply.calls if tool_is_ours else ():
        if call.tool == NAME:
            return worded((call.arguments or {}).get("reason") or call.unread or reply.text)
    if reply.calls or reply.cut_off or len(text := reply.text.strip()) > 2000:
        return None
    # A model that takes no tools writes it as a pack's item does.
    if isinstance(said := loose_json.alone(text), dict) and said.keys() == {NAME}:
        return worded(said[NAME]) if isinstance(said[NAME], str) else None
    return worded(text) if APOLOGY.fullmatch(text) else None


def worded(reason: object) -> str:
    return f"It gave up: {excerpt(as_text(reason).strip(), 2000) or 'it gave no reason.'}"
