"""Finds a team's file, or its folder of agents, and its name. That is enough to read its jobs."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chordal_cluster.extraction import data_files
from chordal_cluster.settings import team_file_in
from chordal_cluster.team import team_module
from chordal_schemas.errors import InputError, Remedy
from chordal_schemas.size_limits import TEAM_BYTES, too_large
from chordal_schemas.validation import Mistake, MistakesError, Place

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")

USUAL_PLACES = (".claude/agents", "agents.yaml", "config/agents.yaml")
Naming = Callable[[Path, str, bool], str]
"""A team's name on its cluster, from its file, its own name, and whether somebody chose that."""


def as_written(file: Path, name: str, is_chosen: bool) -> str:
    return name


def read(path: Path, naming: Naming = as_written) -> str:
    file = locate(path)
    return name_in(document_of(file), file, naming)


def name_in(document: data_files.DataFile, file: Path, naming: Naming) -> str:
    with document.blamed():
        name = str(expanded(named(document.data, file)["name"], ("name",)))
    # One that is inside its parent's folder is told from others by its parent's name.
    if naming is as_written or enclosing(file):
        return name
    return naming(file, name, bool(document.text and document.data.get("name")))


def enclosing(path: Path) -> Path | None:
    """The file of the outermost team, in a folder above, that has this team as a sub-team."""
    inner = path.resolve()
    for folder in inner.parents:
        # A folder above may be closed to this user, or hold a team file that does not load.
        with contextlib.suppress(InputError, OSError):
            if (file := team_file_in(folder)) and inner in _tree(file.resolve())[1:]:
                inner = file.resolve()
    return None if inner == path.resolve() else inner


def any_has_hooks(top: Path) -> bool:
    """Asked before such a tree is loaded, which may need settings that this machine lacks."""
    return any(
        team_module.is_python(file) or named(document_of(file).data, file).get("hooks")
        for file in _tree(top)
    )


def _tree(top: Path) -> list[Path]:
    """It looks into no team.py, which is run only for a team that somebody has named."""
    for file in itertools.filterfalse(team_module.is_python, files := [top]):
        document = document_of(file)
        with document.blamed():
            workers = named(document.data, file).get("workers")
            for worker in workers.values() if isinstance(workers, dict) else ():
                written = expanded(worker.get("team"), ()) if isinstance(worker, dict) else None
                found = find(file.parent / written) if isinstance(written, str) else None
                if found and found.resolve() not in files:
                    files.append(found.resolve())
    return files


def find(path: Path) -> Path | None:
    """A team file, or else agents that make a team without one."""
    if not path.is_dir():
        return path if path.exists() else None
    if file := team_file_in(path):
        return file
    name = Path(os.path.abspath(path)).name
    if name == "agents" or any(map(_looks_like_agent, path.glob("*.md"))):
        return path
    places = ["agents"] if name == ".claude" else USUAL_PLACES
    return next((path / each for each in places if (path / each).exists()), None)


def _looks_like_agent(file: Path) -> bool:
    try:
        text = data_files.read_text(file, TEAM_BYTES)
    except InputError:
        return False
    return text.lstrip().startswith("---") and bool(re.search(r"(?m)^name\s*:", text))


def locate(path: Path) -> Path:
    if (found := find(path)) is None:
        raise InputError(f"There is no team file at {path}.", Remedy("init"))
    return found


def document_of(file: Path) -> data_files.DataFile:
    """A team file as it is written. For agents alone, the one that would import them."""
    if team_module.is_python(file):
        return team_module.read(file)
    if not file.is_dir() and not is_markdown(file):
        document = data_files.read(file, TEAM_BYTES)
        if not is_crew(document.data):
            return document
    whole = Path(os.path.abspath(file))
    name = whole.name if file.is_dir() else whole.stem
    if name == "agents":
        projects = (p.name for p in whole.parents if p.name not in (".claude", "config"))
        name = f"{next(projects)}-agents"
    data = {"name": slug(name) or "agents", "import": ["." if file.is_dir() else file.name]}
    return data_files.DataFile(str(file), "", data)


def is_markdown(file: Path) -> bool:
    return file.suffix.lower() in (".md", ".markdown")


def is_crew(data: Any) -> bool:
    """Whether this is CrewAI's agents.yaml."""
    if not isinstance(data, dict) or data.keys() & {"workers", "import"}:
        return False
    return any(isinstance(v, dict) and v.keys() & {"role", "backstory"} for v in data.values())


def slug(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:100]


def named(data: Any, file: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise MistakesError([Mistake((), "A team file is a mapping with `name` and `workers`.")])
    folder = slug(file.resolve().parent.name) or "team"
    return data | {"name": str(data.get("name") or folder)}


def expanded(data: Any, place: Place) -> Any:
    """`data` with ${VAR} and ${VAR:-default} filled in. $${VAR} stands for ${VAR} itself."""
    room = TEAM_BYTES

    def fill(match: re.Match[str], place: Place) -> str:
        nonlocal room
        escaped, name, default = match.groups()
        if (room := room - len(os.environ.get(name, ""))) < 0:
            error = too_large("With its variables filled in, it", TEAM_BYTES)
            raise MistakesError([Mistake(place, str(error))])
        if escaped:
            return match[0][1:]
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            text = f"The variable {name} is not set. Set it, or write ${{{name}:-default}}."
            raise MistakesError([Mistake(place, text)])
        return os.environ[name]

    def expand(item: Any, place: Place) -> Any:
        if isinstance(item, dict):
            return {key: expand(value, (*place, key)) for key, value in item.items()}
        if isinstance(item, list):
            return [expand(value, (*place, i)) for i, value in enumerate(item)]
        return VARIABLE.sub(lambda m: fill(m, place), item) if isinstance(item, str) else item

    return expand(data, place)
