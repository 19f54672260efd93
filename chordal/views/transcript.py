"""A journal as lines that a person can read. An entry of an unknown kind is shown as its JSON."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from chordal_schemas.journal import Reply, Step
from chordal_schemas.text import excerpt

NOTES = {
    "review": "Results to review",
    "refusal": "Sent back",
    "person": "From a person",
    "page": "Text that was cut",
    "steps": "About its steps",
}
STEPS = {"model": "The model call", "question": "The request", "wait": "The wait"}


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
    names: dict[int, str] = {}  # Of the last reply's calls, or else of the steps.
    unshown: set[int] = set()
    opening = ""
    for entry in entries:
        match entry:
            case {"kind": "opening", "attempt": attempt, "text": opening}:
                yield Line("told", _prompt(attempt), opening)
            case {"kind": "reply"}:
                reply = Reply.model_validate(entry)
                calls = reply.calls
                names |= {} if reply.step is not None else {n: e.tool for n, e in enumerate(calls)}
                if reply.text.strip() or not calls:
                    yield Line("model", reply.model, reply.text)
                for call in calls:
                    text = call.unread if call.arguments is None else pretty(call.arguments)
                    yield Line("call", f"Calls {call.tool}", text)
            case {"kind": "step", "does": "value", "number": number}:
                unshown.add(number)
            case {"kind": "step"}:
                step = Step.model_validate(entry)
                names[step.number] = STEPS.get(step.does, step.name)
                yield from _of_step(step) if step.text != opening or not opening else ()
            case {"kind": "result", "call": number} if number in unshown:
                pass
            case {"kind": "result", "call": number, "text": text, "outcome": outcome}:
                tool = names.get(number, "The tool")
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
            case {"kind": "started" | "checkpoint"}:
                pass
            case _:
                yield Line("other", str(entry.pop("kind", "")).capitalize(), pretty(entry))


def _of_step(step: Step) -> Iterator[Line]:
    match step.does:
        case "tool":
            yield Line("call", f"Calls {step.name}", pretty(step.arguments))
        case "question":
            yield Line("call", "Asks a person", f"{step.text}\n{pretty(step.arguments)}".strip())
        case "wait":
            yield Line("call", "Waits", f"This is {step.text}.")
        case "model" if step.text:
            yield Line("told", _prompt(step.attempt), step.text)


def _prompt(attempt: int) -> str:
    return f"Prompt, attempt {attempt}" if attempt > 1 else "Prompt"
