"""Keeps two teams that are only named after their folders from being one on the local cluster.

`CHORDAL_HOME/teams.json` says which team has each name. A shared cluster cannot go by paths,
which differ from one machine to the next.
"""

import asyncio
import fcntl
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chordal.local import redis_server
from chordal_cluster import fingerprint, folders
from chordal_cluster.settings import Settings, team_file_in
from chordal_cluster.team import team_path
from chordal_schemas.errors import InputError, SetupError

if TYPE_CHECKING:
    from chordal_cluster.team.loaded_team import Team

log = logging.getLogger("chordal")


class Holder(NamedTuple):
    place: str
    """The team's folder, or its file if that is not the folder's team.yaml."""
    stamp: str

    def moved_to(self, team: "Holder") -> bool:
        return self.stamp == team.stamp != _stamp(self.place)


def load(settings: Settings) -> "Team":
    """The team that `settings` name, under the name that it has on their cluster."""
    from chordal_cluster.team import team_file

    return team_file.load(settings.team, _naming(settings))


def look_at(settings: Settings) -> "Team":
    """As `load`, but it leaves no trace on a machine that has no local cluster."""
    from chordal_cluster.team import team_file

    return load(settings) if folders.home().exists() else team_file.load(settings.team)


def name_of(settings: Settings) -> str | None:
    """Null if no team is named. It needs less of the team's file to be right than `load` does."""
    return team_path.read(settings.team, _naming(settings)) if settings.team else None


def _naming(settings: Settings) -> team_path.Naming:
    # The processes of the local cluster are given its URL.
    is_local = not settings.redis or redis_server.is_local(settings.redis)
    return _local_name if is_local else team_path.as_written


def _local_name(file: Path, name: str, is_chosen: bool) -> str:
    file = file.resolve()
    place = str(file.parent if file == team_file_in(file.parent) else file)
    try:
        team = Holder(place, _stamp(place))
        registry = folders.private(folders.home()) / "teams.json"
        with registry.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stored = json.loads(registry.read_text()) if registry.exists() else {}
            holders = {each: Holder(*holder) for each, holder in stored.items()}
            own = name if is_chosen else _name_for(file, team, name, holders)
            holder = holders.get(own)
            if holder != team and (not holder or holder.place == place or holder.moved_to(team)):
                registry.with_suffix(".draft").write_text(json.dumps(holders | {own: team}))
                registry.with_suffix(".draft").replace(registry)
    except (OSError, SetupError):
        if is_chosen or not (folders.home() / "redis").exists():
            return name  # It has no other team's data to be kept from.
        raise
    return own


def _stamp(place: str) -> str:
    """A file keeps it when its folder moves. No copy has it, even if it reuses the inode."""
    try:
        status = (team_file_in(Path(place)) or Path(place)).stat()
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_ctime_ns}"


def _name_for(file: Path, team: Holder, name: str, holders: dict[str, Holder]) -> str:
    pattern = rf"{re.escape(name)}|{re.escape(name[:93])}-[0-9a-f]{{6}}"
    names = [each for each in holders if re.fullmatch(pattern, each)]
    held = [each for each in names if holders[each].moved_to(team)]
    if held := held or [each for each in names if holders[each].place == team.place]:
        return held[0]
    # What is stored under a name that nobody holds is older than the registry.
    if name not in holders and _may_own(file, name):
        return name
    own = f"{name[:93]}-{fingerprint.digest(*team)[:6]}"
    other = next((each for each in reversed(names) if not _stamp(holders[each].place)), name)
    log.warning(
        'The local cluster has another team named "%s"%s, so the one at %s is "%s". If they are '
        "the same team, put `name: %s` in its team file.",
        *(other, f", from {holders[other].place}" if other in holders else ""),
        *(team.place, own, other),
    )
    return own


def _may_own(file: Path, name: str) -> bool:
    if not (folders.home() / "redis").exists():
        return True
    with ThreadPoolExecutor(1) as thread:  # The caller may be on an event loop.
        return thread.submit(asyncio.run, _fits_stored_data(file, name)).result()


async def _fits_stored_data(file: Path, name: str) -> bool:
    from chordal_cluster.store.migrations import local_data
    from chordal_cluster.store.redis.connection import Connection
    from chordal_cluster.team import team_file

    try:
        team = team_file.load(file)
    except InputError:
        return True
    redis = redis_server.LocalRedis()
    redis.hold()
    connection = Connection(redis.url, patience=2)
    try:
        return await local_data.fits_team(connection, name, team.spec.workers, team.folder)
    finally:
        await connection.close()
        redis.release()
