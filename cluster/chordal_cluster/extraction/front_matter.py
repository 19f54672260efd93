"""The front matter of Claude Code's agents and of skills, which is often not quite YAML."""

import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from chordal_cluster.extraction import data_files
from chordal_schemas.errors import InputError

FRONT_MATTER = re.compile(r"\s*^---[ \t]*\n(.*?)^-{3,}[ \t]*$", re.DOTALL | re.MULTILINE)
KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:""")


@dataclass(frozen=True)
class Field:
    value: Any
    where: str

    def at(self, place: object) -> str:
        """Lines within a field are not kept, so all that it holds is at its key."""
        return self.where

    @property
    def text(self) -> str:
        if isinstance(self.value, dict | list):
            raise InputError(f"{self.where}: this should be text, not a list or a mapping.")
        return "" if self.value is None else str(self.value).strip()


def read(
    file: str, text: str, used: Collection[str], other: Collection[str]
) -> tuple[dict[str, Field], str] | None:
    """The fields and the body, or null if it has none. `used` and `other` are the known keys."""
    if (found := FRONT_MATTER.match(text)) is None:
        if re.match(r"\s*---\s*\n(name|description):", text):
            raise InputError(f"{file}:1: the front matter never ends. Close it with a line of ---.")
        return None
    # Each field is read alone, so that one which is not YAML cannot spoil the others.
    blocks: dict[str, tuple[int, list[str]]] = {}
    key, first_line = "", text.count("\n", 0, found.start(1)) + 1
    for number, line in enumerate(textwrap.dedent(found[1]).split("\n"), first_line):
        starts = KEY.match(line)
        # Descriptions run on in unindented examples, with lines such as `user: "Review this"`.
        in_example = starts and key == "description" and any("xample" in e for e in blocks[key][1])
        if starts and (not in_example or starts[1] in used or starts[1] in other):
            key = starts[1]
            if key in blocks and key in used:
                raise InputError(f'{file}:{number}: the key "{key}" is repeated. Keep one.')
            blocks[key] = number, [line[starts.end() :]]
        elif key:
            blocks[key][1].append(line)
    fields = {
        key: Field(_value(key, "\n".join(lines)), f"{file}:{number}")
        for key, (number, lines) in blocks.items()
    }
    return fields, text[found.end() :].strip()


def _value(key: str, text: str) -> Any:
    written = text.strip()
    if key == "description" and not written.startswith(("'", '"', "|", ">")):
        return " ".join(written.split())  # As YAML, it would end at the first " #".
    try:
        return data_files.parse_yaml(key, f"{key}: {text}\n")[key]
    except InputError:
        return written.lstrip("|>-+").strip()
