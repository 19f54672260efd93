"""Puts a tool's call in a person's words: as a sentence, and as a form. Pure functions."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from chordal_schemas import json_schemas
from chordal_schemas.effects import Tally
from chordal_schemas.job import Request
from chordal_schemas.json_schemas import Schema
from chordal_schemas.text import as_text, clip

CURRENCIES = {"euros": "€", "eur": "€", "dollars": "$", "usd": "$", "gbp": "£"}
AMOUNTS = {"amount", "total", "price", "sum"}
PREPOSITIONS = {"to", "from", "for", "on", "at", "until"}
MOST_NAMED, LONGEST_NAMED = 3, 40
NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,9})?", re.ASCII)
Piece = tuple[str, str | None]
"""Words of a sentence, and the argument that they are the value of."""


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str
    value: Any
    control: Literal["text", "number", "choice", "json"]
    choices: list[Any]
    is_nullable: bool


def words(name: str) -> str:
    """As in "send invoice", from sendInvoice or an MCP server's mcp__shop__send_invoice."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", " ", name.rpartition("__")[2] or name)
    parts = (each if each.isupper() else each.lower() for each in re.split(r"[\s_]+", spaced))
    return " ".join(parts).strip() or name


def label(name: str) -> str:
    text = words(name)
    return text[:1].upper() + text[1:]


def is_run(asked: Request) -> bool:
    """It is about a whole subtask, and not about one call."""
    return bool(asked.subtask and not asked.tool and asked.kind != "question" and asked.arguments)


def subject(asked: Request) -> dict[str, Any]:
    """What it would act on."""
    arguments = asked.arguments or {}
    given = arguments.get("input") if is_run(asked) else arguments
    return given if isinstance(given, dict) else {"input": given}


def sentence(asked: Request) -> list[Piece]:
    """Empty if its own text is all that there is."""
    if is_run(asked):
        pieces = [(text, None) for text, _ in _of_values(subject(asked))]
        return [(f"Let {words(asked.worker or '')} go ahead", None), *_with(pieces), ("?", None)]
    if asked.subtask and asked.tool:
        return [(label(asked.tool), None), *_of_values(subject(asked)), ("?", None)]
    return []


def _with(pieces: list[tuple[str, None]]) -> list[tuple[str, None]]:
    has_money = pieces and pieces[0][0].strip() in CURRENCIES.values()
    return [(" with", None), *pieces] if has_money else pieces


def _currency(name: str) -> str | None:
    own = [each for each in words(name).lower().split() if each not in AMOUNTS]
    return CURRENCIES.get(own[0]) if len(own) == 1 else None


def _of_values(values: dict[str, Any]) -> Iterator[Piece]:
    """It names a currency only where an argument's name does: `amount` may be in cents."""
    short = {
        name: as_text(value)
        for name, value in values.items()
        if type(value) in (str, int, float) and as_text(value).isprintable()
        if 0 < len(as_text(value).strip()) == len(as_text(value)) <= LONGEST_NAMED
    }
    money = [name for name, text in short.items() if _currency(name) and NUMBER.fullmatch(text)]
    if len(money) == 1:
        amount = re.sub(r"\.\d$", r"\g<0>0", short.pop(money[0]))
        yield from [(f" {_currency(money[0])}", None), (amount, money[0])]
    names = sorted(short, key=lambda name: words(name) not in PREPOSITIONS)[:MOST_NAMED]
    is_first = True
    for name in names:
        said = words(name).removesuffix(" id")
        if said in PREPOSITIONS:
            joint = ""
        else:
            is_thing = isinstance(values[name], str) and (len(money) == 1 or said != words(name))
            opening = " for" if is_thing else "," if len(money) == 1 else " with"
            joint, is_first = opening if is_first else ",", False
        yield from [(f"{joint} {said} ", None), (short[name], name)]


def amounts(asked: Request) -> dict[str, str]:
    """What is worth adding up over many requests, by a label that only its like share."""
    values, found = subject(asked), {}
    for name, value in values.items():
        is_amount = _currency(name) or AMOUNTS & {*words(name).split()}
        if is_amount and NUMBER.fullmatch(text := as_text(value)):
            unit = f" ({clip(as_text(values['currency']), 20)})" if "currency" in values else ""
            found[f"{label(asked.tool or asked.worker or '')}, {words(name)}{unit}"] = text
    return found


def note(asked: Request) -> str:
    """Its text, less what the sentence and the form say."""
    if is_run(asked):
        opening = f'{asked.worker} is about to do the subtask "{clip(asked.subtask or "", 80)}".'
        return " ".join(asked.text.partition("\n")[0].replace(opening, "").split())
    return asked.text.replace(f"{asked.worker} wants to call {asked.tool}.", "").strip()


def fields(asked: Request) -> list[Field]:
    root = asked.parameters or {}
    schemas = json_schemas.part(root, "properties")
    return [
        _field(name, value, json_schemas.part(schemas, name), root)
        for name, value in (asked.arguments or {}).items()
    ]


def _field(name: str, value: Any, schema: Schema, root: Schema) -> Field:
    kinds, forms = json_schemas.types(schema, root), [*json_schemas.forms(schema, root)]
    own = kinds - {"null"} or {
        {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(value), "")
    }
    listed = [each for form in forms if isinstance(form.get("enum"), list) for each in form["enum"]]
    is_open = any(form.get("type") not in (None, "null") and "enum" not in form for form in forms)
    choices = [True, False] if own == {"boolean"} else [] if is_open else listed
    control: Any = "json"
    if choices:
        choices = [
            *{json.dumps(e): e for e in [*choices, *[None] * ("null" in kinds), value]}.values()
        ]
        control = "choice"
    elif "string" in own and (isinstance(value, str) or (value is None and len(own) == 1)):
        control = "text"
    elif own & {"number", "integer"} and not own - {"number", "integer", "string"}:
        control = "number"
    title, hint = schema.get("title"), schema.get("description")
    # A title that only spells the name again says less than ours does.
    is_own = isinstance(title, str) and title.casefold() != name.replace("_", " ").casefold()
    hint = clip(hint, 200) if isinstance(hint, str) else ""
    shown = clip(str(title), 80) if is_own else label(name)
    return Field(name, shown, hint, value, control, choices, "null" in kinds)


def outcome(asked: Request) -> str:
    """Of one that is closed."""
    how = {"not_run": "Not run", None: "Withdrawn"}.get(asked.verdict) or str(
        asked.verdict
    ).capitalize()
    is_named = asked.by and asked.verdict != "not_run"
    return f"{how} by {asked.by}" if is_named else how


def corrections(asked: Request) -> str:
    before, after = asked.original_arguments, asked.arguments or {}
    changed = {name: v for name, v in after.items() if before is not None and before.get(name) != v}
    said = ", ".join(f"{words(name)} to {clip(as_text(v), 200)}" for name, v in changed.items())
    return f"They corrected {said}." if said else ""


def effects_in(tally: Tally, states: Sequence[str]) -> list[str]:
    return [words(name) for name, counts in tally.items() if any(map(counts.get, states))]
