"""A skill's files: a team's from the disk, and a workspace's from the job."""

import logging
import os
import shutil
import tempfile
import threading
from pathlib import Path

from chordal_cluster import event_loops
from chordal_cluster.secrets import credential_files
from chordal_cluster.skills.catalog import Skill
from chordal_cluster.workspace import on_disk
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_worker_pool.worker import Attempt

log = logging.getLogger("chordal")
_copies: dict[tuple[Path, str], tuple[Path, list[str]]] = {}
"""Of a team's skills, each with the names of its files."""
_copying = threading.Lock()


async def names(attempt: Attempt, skill: Skill) -> list[str]:
    return (await _copy(attempt, skill))[1] if skill.files is None else sorted(skill.files)


async def content(attempt: Attempt, skill: Skill, name: str) -> bytes:
    """Of one of its `names`."""
    if skill.files is not None:
        await attempt.blobs.fetch([skill.files[name].blob])
        return attempt.blobs.read(skill.files[name].blob)
    if (
        file := await folder(attempt, skill) / name
    ).stat().st_size > size_limits.WORKSPACE_FILE_BYTES:
        raise InputError(f"{name} is too large to read.")
    return await event_loops.in_thread(file.read_bytes)


async def folder(attempt: Attempt, skill: Skill) -> Path:
    """A copy, for commands to read."""
    if skill.files is None:
        return (await _copy(attempt, skill))[0]
    if not (copy := attempt.copy.cache_folder / "skills" / skill.name).exists():
        await attempt.blobs.fetch(file.blob for file in skill.files.values())
        copy.mkdir(parents=True)
        await event_loops.in_thread(on_disk.write, copy, skill.files, attempt.blobs.cache)
    return copy


async def _copy(attempt: Attempt, skill: Skill) -> tuple[Path, list[str]]:
    """A process makes it once. The team's own folder may hold credentials."""
    key = attempt.node.scratch, skill.folder

    def make() -> tuple[Path, list[str]]:
        with _copying:
            if key not in _copies:
                _copies[key] = _copied(Path(skill.folder), attempt.node.scratch)
            return _copies[key]

    return _copies.get(key) or await event_loops.in_thread(make)


def _copied(source: Path, scratch: Path) -> tuple[Path, list[str]]:
    def left_out(_: str, inside: list[str]) -> list[str]:
        return [name for name in inside if name == ".git" or credential_files.is_credential(name)]

    copy = Path(tempfile.mkdtemp(prefix="skill-", dir=scratch))
    try:
        shutil.copytree(source, copy, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    except OSError as error:
        log.warning("Some files of the skill at %s could not be read: %s", source, error)
    found = (name for name, _ in on_disk.walk(copy) if os.path.isfile(copy / name))
    return copy, sorted(name for name in found if (copy / name).resolve().is_relative_to(copy))
