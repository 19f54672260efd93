"""Finds a team file and its name. That is all it takes to read the team's jobs."""

import os
import re
from pathlib import Path
from typing import Any

from chordal_cluster import documents
from chordal_cluster.settings import team_file_in
from chordal_schemas import bounds
from chordal_schemas.errors import InputError
from chordal_schemas.mistakes import Mistake, MistakesError, Place

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def read(path: Path) -> str:
    file = locate(path)
    document = documents.read(file, bounds.TEAM_BYTES)
    with document.blamed():
        return str(expanded(named(document.data, file)["name"], ("name",)))


def locate(path: Path) -> Path:
    found = team_file_in(path) if path.is_dir() else path
    if found is None or not found.exists():
        raise InputError(f"There is no team file at {path}. Write one with: chordal init")
    return found


def named(data: Any, file: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        text = "A team file is a mapping with `name` and `workers`. See one with: chordal init"
        raise MistakesError([Mistake((), text)])
    folder = re.sub(r"[^\w-]+", "-", file.resolve().parent.name).strip("-") or "team"
    return data | {"name": str(data.get("name") or folder)}


def expanded(data: Any, place: Place) -> Any:
    """`data` with ${VAR} and ${VAR:-default} filled in. $${VAR} stands for ${VAR} itself."""

    def fill(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            text = f"The variable {name} is not set. Set it, or write ${{{name}:-default}}."
            raise MistakesError([Mistake(place, text)])
        return os.environ[name]

    if isinstance(data, dict):
        return {key: expanded(value, (*place, key)) for key, value in data.items()}
    if isinstance(data, list):
        return [expanded(value, (*place, i)) for i, value in enumerate(data)]
    return VARIABLE.sub(fill, data) if isinstance(data, str) else data
