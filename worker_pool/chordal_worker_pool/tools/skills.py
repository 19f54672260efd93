"""An agent's skills: their list in its prompt, the tool that loads one, and their folders."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from chordal_cluster import event_loops
from chordal_cluster.extraction import reader
from chordal_cluster.skills import in_workspace
from chordal_cluster.skills.catalog import MAIN_FILE, Skill
from chordal_cluster.workspace import tree
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.text import clip, listed, suggestion, valid_text
from chordal_worker_pool.tools import skill_files
from chordal_worker_pool.worker import Attempt

SEEN_AT = "/skills"
MOST_LISTED = 100
NOT_LISTED = re.compile(r"(^|/)(\.|node_modules/|__pycache__/)")
HEADING = (
    "You have these skills. If one fits your task, load it with `Skill` and follow it. A skill "
    "gives you no other tool."
)


async def of(attempt: Attempt) -> Mapping[str, Skill]:
    spec = attempt.worker.spec
    if not spec.calls_model or spec.skills == []:
        return {}
    if attempt.work.subtask.item and spec.takes_packs:
        return {}  # It stays one cheap call, whether or not it shares that with others.
    given = await in_workspace.of_job(attempt.blobs, attempt.settings)
    return attempt.team.skills.joined(given).of_worker(spec)


async def told(attempt: Attempt) -> str:
    """Claude Code gives an agent the whole of each skill that its file names."""
    agent, skills = attempt.team.imports.agents.get(attempt.worker.name), await of(attempt)
    lines = [HEADING, *(f"- {name}: {each.description}" for name, each in skills.items())]
    first = [name for name in (agent and agent.skills) or () if name in skills]
    return "\n".join(lines + [f"Before you start, load: {listed(first, 200)}."] * bool(first))


async def load(attempt: Attempt, name: str, path: str = MAIN_FILE) -> str:
    """Load a skill's instructions, or read another of its files.

    Args:
        name: The skill's name.
        path: A file of the skill, relative to its folder.
    """
    skills = await of(attempt)
    if (skill := skills.get(name)) is None:
        raise InputError(f'You have no skill "{clip(name, 80)}". {suggestion(name, skills)}')
    files, folder = await skill_files.names(attempt, skill), _folder(attempt, skill)
    path = posixpath.normpath(path or MAIN_FILE).removeprefix(f"{folder}/")
    if path == MAIN_FILE:
        text = skill.instructions.replace("${CLAUDE_SKILL_DIR}", folder or ".")
        shown = (each for each in files if not NOT_LISTED.search(each) and each != MAIN_FILE)
        others = listed(map(valid_text, shown), MOST_LISTED)
        how = f"In Bash they are in {folder}." if folder else "You cannot run its scripts."
        return f"{text}\n\n[Its other files, for `path`: {others}. {how}]" if others else text
    if path not in files:
        hint = suggestion(path, map(valid_text, files))
        raise InputError(f'The skill has no file "{clip(path, 200)}". {hint}')
    content = await skill_files.content(attempt, skill, path)
    try:
        reading = await event_loops.in_thread(reader.read, path, content, html_as_source=True)
    except Unreadable as why:
        raise InputError(f"{path} cannot be read: {why}.") from None
    if reading.kind == "image":
        raise InputError(f"{path} is an image, and this tool gives only text.")
    return "\n".join([reading.text, *reading.warning_lines()])


async def lent(attempt: Attempt) -> dict[str, Path]:
    """For `Sandbox.run`."""
    skills = (await of(attempt)).items()
    return {f"{SEEN_AT}/{name}": await skill_files.folder(attempt, each) for name, each in skills}


def _folder(attempt: Attempt, skill: Skill) -> str | None:
    """Where a command finds it. A project's script may look for the project around itself."""
    if not attempt.worker.spec.has_bash:
        return None
    own, copy, has_sandbox = skill.files, attempt.files.files, attempt.team.spec.sandbox.enabled
    if own and all(copy.get(f"{skill.folder}/{path}") == file for path, file in own.items()):
        return f"{tree.SEEN_AT}/{skill.folder}" if has_sandbox else skill.folder
    if has_sandbox:
        return f"{SEEN_AT}/{skill.name}"
    return skill.folder if own is None else str(attempt.copy.cache_folder / "skills" / skill.name)
