"""Digests that change when a team's code or settings do."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.fingerprint import digest
from chordal_cluster.settings import Settings
from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.size_limits import MB
from chordal_schemas.team.mcp import is_mcp
from chordal_schemas.team.spec import COLLECT, SUPERVISOR, TeamSpec
from chordal_schemas.validation import Place

LARGEST_FILE = 64 * MB
SETTING = re.compile(r".*_(API_KEY|BASE_URL)|PYTHONPATH")


def references(spec: TeamSpec) -> Iterator[tuple[Place, str]]:
    """Every function and type that a team file names, with its place there."""
    merge = None if spec.supervisor.merge == COLLECT else spec.supervisor.merge
    named: dict[Place, object] = {(SUPERVISOR, "plan"): spec.supervisor.plan}
    named |= {(SUPERVISOR, "merge"): merge, ("notify",): spec.notify and spec.notify.function}
    named[SUPERVISOR, "output"] = spec.supervisor.output
    named |= {("hooks", i): each for i, each in enumerate(spec.hooks)}
    for name, worker in spec.workers.items():
        for field in ("function", "agent", "approval", "output"):
            named["workers", name, field] = getattr(worker, field)
        for i, tool in enumerate(worker.tools):
            named["workers", name, "tools", i] = tool.use if names_code(tool.use) else None
            named["workers", name, "tools", i, "approval"] = tool.approval
    return ((place, each) for place, each in named.items() if isinstance(each, str))


def names_code(tool: str) -> bool:
    return not is_mcp(tool) and (":" in tool or tool.endswith(".py"))


def of_code(team: Team) -> str:
    """Of the source files in the team's folder, and of all else that its file refers to."""
    files = [(name, hashlib.sha256(code).hexdigest()) for name, code in _code(team)]
    # A server's folder differs from one machine to the next, and they share the cache.
    return digest(files, [s.model_dump(exclude={"folder"}) for s in team.servers_used().values()])


def of_worker(team: Team, name: str) -> str:
    """Of the team's code, and of any other file that the worker's command or check names."""
    spec = team.spec.workers[name]
    named = (_read(team.folder / word) for word in (*(spec.command or []), *(spec.check or [])))
    return digest(of_code(team), [hashlib.sha256(each).hexdigest() for each in named if each])


def of_deployment(team: Team, settings: Settings) -> str:
    """Of all that makes one process do a job differently from another."""
    parts: list[object] = [sys.prefix, __file__, settings.model]
    variables = {name for name in os.environ if SETTING.fullmatch(name)}
    for each in team.tree().values():
        parts += [str(each.path.resolve()), each.spec.model_dump(), of_code(each)]
        # Any variable that the team's code or file names is one of its settings.
        text = b"\n".join([each.spec.model_dump_json().encode(), *(c for _, c in _code(each))])
        variables |= {word.decode() for word in set(re.findall(rb"[A-Z][A-Z0-9_]{2,}", text))}
    return digest(parts, {name: os.environ[name] for name in variables & os.environ.keys()})


def _code(team: Team) -> Iterator[tuple[str, bytes]]:
    named = [reference.rpartition(":")[0] for _, reference in references(team.spec)]
    for command in (worker.command or [] for worker in team.spec.workers.values()):
        # A command's other arguments may be data, which changes as the team works.
        named += command[:1] + [word for word in command if word.endswith(team_code.SOURCE)]
    files = {*team_code.source_files(team.folder), *(team.folder / name for name in named)}
    # Resolved, as imported files are, so that their names do not depend on links above the team.
    folder = team.folder.resolve()
    files |= {team.folder / os.path.relpath(file, folder) for file in team.imports.files}
    for skill in (Path(each.folder) for each in team.skills.skills.values()):
        files |= {each for each in skill.rglob("*") if "/." not in f"/{each.relative_to(skill)}"}
    for server in team.servers_used().values():
        files |= {Path(server.folder, w) for w in server.command if w.endswith(team_code.SOURCE)}
    for file in sorted(files):
        if (content := _read(file)) is not None:
            yield os.path.relpath(file, team.folder), content


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() and file.stat().st_size < LARGEST_FILE else None
    except OSError:
        return None
