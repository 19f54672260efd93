"""Turns a source, an instruction and a few fields into a plan of one group.

Both `chordal map` and the supervisor's tool `map` are this.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from chordal_cluster.tables import rows
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.text import clip
from chordal_supervisor.items import sources

GROUP, READER = "results", "reader"
# With null, a model need not make up what an item does not say.
TYPES: dict[str, dict[str, Any]] = {
    "text": {"type": ["string", "null"]},
    "number": {"type": ["number", "null"]},
    "bool": {"type": "boolean"},
    "date": {"type": ["string", "null"], "format": "date"},
}
TYPES |= {order.lower(): TYPES["date"] | {"dateOrder": order} for order in ("DMY", "MDY")}
SPELLINGS = {"": "text", "str": "text", "string": "text", "boolean": "bool"}
SPELLINGS |= dict.fromkeys(["int", "integer", "float"], "number")
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff")
Field = tuple[str, str | Sequence[str]]
"""A name, and a type or the values to choose from."""


def reader_among(workers: Mapping[str, WorkerSpec]) -> str | None:
    able = [name for name, each in workers.items() if each.takes_packs and each.output is None]
    return READER if READER in able else next(iter(able), None)


def subtask(
    name: str, reader: str, instruction: str, source: str, fields: Sequence[Field], files: Tree
) -> dict[str, Any]:
    asked = {"instruction": instruction, "output": _schema(fields), "pack": "auto"}
    return {"id": name, "worker": reader, "each": _each(source, files), **asked}


def field(written: str) -> Field:
    """From NAME[:TYPE]."""
    name, _, kind = written.partition(":")
    if "," in name:
        raise InputError(
            f'The field "{clip(name, 80)}" has a comma in its name. Give each field by itself, '
            "and put any choices after a colon: colour:red,green."
        )
    return name, kind.split(",") if "," in kind else kind


def _schema(fields: Sequence[Field]) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for written, kind in fields:
        if not (name := written.strip()):
            raise InputError("A field has no name.")
        if name in properties:
            raise InputError(f'Two fields are named "{clip(name, 80)}".')
        properties[name] = _type(name, kind)
    if not properties:
        raise InputError("Name at least one field to fill in, such as product or refund:bool.")
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _type(name: str, kind: str | Sequence[str]) -> dict[str, Any]:
    if not isinstance(kind, str):
        if len(choices := [*dict.fromkeys(filter(None, map(str.strip, kind)))]) > 1:
            return {"type": "string", "enum": choices}
        kind = ",".join(kind)
    word = kind.strip().lower()
    if (word := SPELLINGS.get(word, word)) not in TYPES:
        raise InputError(
            f'The field "{clip(name, 80)}" has the type "{clip(kind, 80)}". Choose text, number, '
            "bool, date, dmy or mdy, or list two or more values, such as red,green."
        )
    return TYPES[word]


def _each(source: str, files: Tree) -> str:
    """A table is read by the row, one document by the chunk, and several a file at a time."""
    # A small model mixes the two ways to name a source.
    if (rest := source.removeprefix("$input/")) in files:
        source = rest
    if re.match(r"\$(input|files/|rows/|chunks/|results/)", source):
        return source
    found = sources.paths(files, f"$files/{source}")
    if not found and "/" not in source and sources.paths(files, f"$files/**/{source}"):
        return _each(f"**/{source}", files)
    if found and all(map(rows.is_table, found)) and not rows.may_be_forms(found):
        return f"$rows/{source}"
    is_one = found == [source.removeprefix("./")] and not source.lower().endswith(PICTURES)
    return f"$chunks/{source}" if is_one else f"$files/{source}"
