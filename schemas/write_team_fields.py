"""Writes chordal_schemas/team/fields.py from the team file's own models. Run it after a change."""

import importlib
import subprocess
import sys
import types
import typing
from pathlib import Path

from pydantic import BaseModel

from chordal_schemas.team import spec

FILE = Path(__file__).parent / "chordal_schemas" / "team" / "fields.py"
HEAD = '''"""The team file's fields, for editors. schemas/write_team_fields.py writes this."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Required, TypedDict
'''
OBJECTS = {
    **dict.fromkeys(spec.NAME_CODE, "Callable[..., Any]"),
    **dict.fromkeys(["agent", "use", "output"], "object"),
    "team": "PathLike[str]",
    "notify": "str | Callable[..., Any]",
}
"""What a field takes beside a name. Other frameworks' classes cannot be named here."""
WITH_OBJECTS = spec.TeamSpec, spec.SupervisorSpec, spec.WorkerSpec, spec.ToolSpec, spec.NotifySpec
SHORT_FORMS = {"models": "str", "plans": "str | Sequence[Mapping[str, Any]]", "to": "str"}
ALSO = {"check": "str", "command": "str", "setup": "str", "skills": "str", "allow_failures": "int"}


def written(kind, field, classes):
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return written(inner[0], field, classes)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(written(each, field, classes) for each in inner)
    if origin is typing.Literal:
        return f"Literal{list(inner)}"
    if origin in (list, dict):
        *keys, item = (written(each, field, classes) for each in inner)
        item = " | ".join(filter(None, [item, SHORT_FORMS.get(field)]))
        if field in ("tools", "hooks"):
            item = f"{item} | object"
        return f"Mapping[{keys[0]}, {item}]" if keys else f"Sequence[{item}]"
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return declared(kind, classes)
    return "None" if kind is type(None) else kind.__name__


def declared(model, classes):
    fields = dict(model.model_fields)
    if model is spec.WorkerSpec:
        modules = (importlib.import_module(f"{spec.KINDS}.{each}") for each in spec.kinds())
        for kind in (k for module in modules for k in vars(module).values() if hasattr(k, "takes")):
            fields = kind.model_fields | fields
    lines = []
    for field, about in sorted(fields.items()):
        takes_objects = issubclass(model, WITH_OBJECTS) and field not in ("tools", "hooks")
        other = (takes_objects and OBJECTS.get(field)) or ALSO.get(field)
        own = written(about.annotation, field, classes)
        null = "None" * own.endswith(" | None")
        text = " | ".join(filter(None, [own.removesuffix(" | None"), other, null]))
        is_needed = about.is_required() and model is not spec.TeamSpec
        lines.append(f"    {field}: {f'Required[{text}]' if is_needed else text}")
    name = f"{model.__name__.removesuffix('Spec')}Fields"
    classes[name] = "\n".join([f"class {name}(TypedDict, total=False):", *lines])
    return name


def source():
    declared(spec.TeamSpec, classes := {})
    text = "\n\n".join([HEAD, *classes.values()])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", FILE]
    return subprocess.run(formatter, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    FILE.write_text(source())
