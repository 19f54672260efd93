"""A journal as lines that a person can read. An entry of an unknown kind is shown as its JSON."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from chordal_schemas.journal import Call, Reply
from chordal_schemas.text import excerpt

NOTES = {
    "review": "Results to review",
    "refusal": "Sent back",
    "person": "From a person",
    "page": "Text that was cut",
    "steps": "About its steps",
}


@dataclass(frozen=True)
class Line:
    voice: Literal["told", "model", "call", "result", "failure", "other"]
    label: str
    text: str
    chord: str | None = None
    """The chord whose results it shows to the supervisor."""


def pretty(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= 100 else json.dumps(value, ensure_ascii=False, indent=2)


def read(journal: Iterable[str], size: int) -> list[Line]:
    """Each line holds at most about `size` characters."""
    lines = _lines(map(json.loads, journal))
    return [replace(line, text=excerpt(line.text, size)) for line in lines]


def _lines(entries: Iterable[dict[str, Any]]) -> Iterator[Line]:
    calls: list[Call] = []
    for entry in entries:
        match entry:
            case {"kind": "opening", "attempt": attempt, "text": text}:
                yield Line("told", f"Prompt, attempt {attempt}" if attempt > 1 else "Prompt", text)
            case {"kind": "reply"}:
                reply = Reply.model_validate(entry)
                calls = reply.calls
                if reply.text.strip() or not calls:
                    yield Line("model", reply.model, reply.text)
                for call in calls:
                    text = call.unread if call.arguments is None else pretty(call.arguments)
                    yield Line("call", f"Calls {call.tool}", text)
            case {"kind": "result", "call": number, "text": text, "outcome": outcome}:
                tool = calls[number].tool if number < len(calls) else "The tool"
                voice: Any = "result" if outcome in ("worked", "replayed") else "failure"
                yield Line(voice, f"{tool}: {outcome.replace('_', ' ')}", text)
            case {"kind": "note", "reason": reason, "text": text}:
                yield Line("told", NOTES.get(reason, reason), text, entry.get("chord"))
            case {"kind": "trim", "summary": summary} if summary:
                yield Line("told", "In place of earlier steps", summary)
            case {"kind": "trim", "kept": kept}:
                text = f"{len(kept)} earlier texts were cut from the prompt."
                yield Line("other", "Trimmed", text)
            case {"kind": "checked", "status": status, "text": text}:
                yield Line("failure" if status else "result", f"Its check: status {status}", text)
            case {"kind": "approved", "by": by}:
                yield Line("other", "Approved", f"By {by}.")
            case {"kind": "started", "arguments": dict(arguments)}:
                label = f"Corrected by {entry.get('by') or 'a person'}, and run with"
                yield Line("other", label, pretty(arguments))
            case {"kind": "started"}:
                pass
            case _:
                yield Line("other", str(entry.pop("kind", "")).capitalize(), pretty(entry))
