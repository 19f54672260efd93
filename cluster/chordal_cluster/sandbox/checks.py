"""Runs a worker's or a supervisor's `check`."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from chordal_cluster import event_loops
from chordal_cluster.programs.runner import ProgramResult
from chordal_cluster.repository.sandbox_repository import Repository
from chordal_cluster.sandbox.sandbox import Sandbox
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef, dumps
from chordal_cluster.store.tool_history import ToolHistory
from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team

TEAM_FOLDER = "/team"
_copies: dict[Team, Path] = {}


async def run(
    sandbox: Sandbox,
    command: list[str],
    workspace: Path,
    output: Any,
    job: JobRef,
    subtasks: Iterable[tuple[int, str]],
    repository: Repository | None,
) -> ProgramResult:
    """The check is told of the tool calls of `subtasks`."""
    actor, node, team = sandbox.actor, sandbox.actor.node, sandbox.actor.team
    calls = [call for each in subtasks for call in await _calls(actor.jobs, job, *each)]
    code = team.folder
    seen_at = TEAM_FOLDER if sandbox.enabled else str(code)
    if sandbox.enabled:
        if team not in _copies:
            _copies[team] = await event_loops.in_thread(_copy_code, team, node.scratch)
        code = _copies[team]
    # Not by what the workspace holds now, or an agent could put its own file in the team's place.
    users = await actor.blobs.tree(actor.settings.trusted_origin)
    teams = {w for w in command if os.path.isfile(code / w) and os.path.normpath(w) not in users}
    words = [os.path.join(seen_at, word) if word in teams else word for word in command]
    given = dumps({"output": output, "calls": calls}).encode()
    await sandbox.set_up()
    variables = {"CHORDAL_TEAM_FOLDER": seen_at}
    return await sandbox.run(words, workspace, given, {seen_at: code}, variables, repository)


def failure(command: list[str], ended: ProgramResult) -> str | None:
    """What the check said, or null if it passed."""
    return ended.failure(f"The check `{shlex.join(command)}`") if ended.status else None


def _copy_code(team: Team, scratch: Path) -> Path:
    """The team's folder itself may hold keys, so a check gets only the code in it."""
    copy = Path(tempfile.mkdtemp(prefix="team-", dir=scratch))
    checks = [team.spec.supervisor.check, *(each.check for each in team.spec.workers.values())]
    named = [team.folder / word for check in checks for word in check or []]
    lent = [team.folder / name for name in team.spec.sandbox.read]
    for file in {*team_code.source_files(team.folder), *named}:
        name = os.path.relpath(file, team.folder)
        is_lent = any(map(file.is_relative_to, lent))
        if os.path.isfile(file) and not name.startswith("..") and not is_lent:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy / name)
    return copy


async def _calls(jobs: Jobs, job: JobRef, number: int, name: str) -> list[dict[str, Any]]:
    found = []
    for each in ToolHistory(await jobs.journal(job, number)).update().calls:
        if each.result:
            corrected = {} if each.corrected is None else {"arguments": each.corrected}
            call = each.call.model_dump() | corrected
            found.append({"subtask": name, **call, "worked": each.result.succeeded})
    return found
