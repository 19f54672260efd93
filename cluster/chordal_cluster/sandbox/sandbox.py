"""One team's sandbox, as one job uses it."""

import asyncio
import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from chordal_cluster import event_loops, folders
from chordal_cluster.programs import runner, server_monitor
from chordal_cluster.programs.runner import ProgramResult
from chordal_cluster.repository.sandbox_repository import OBJECTS, Repository
from chordal_cluster.sandbox import bubblewrap, own_dependencies
from chordal_cluster.steps.actor import Actor
from chordal_cluster.workspace import on_disk, tree
from chordal_schemas.errors import SetupError

SETUP_SECONDS = 1800
SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"]
# A change to one of these calls for another setup.
DEPENDENCIES = re.compile(
    r"(^|/)(package\.json|.*[.-]lock(\.\w+|b)?|(requirements|constraints)[^/]*(/.*)?\.txt"
    r"|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|Cargo\.toml|Gemfile|composer\.json)$"
)
# What an installer needs to find its registry.
REGISTRY = re.compile(
    r"(https?|no)_proxy|(pip|uv|npm_config)_(.*index.*|registry|cert|cafile)|ssl_cert_(file|dir)"
    r"|.*_ca_(bundle|certs)",
    re.IGNORECASE,
)


class Sandbox:
    """Raises `SetupError` if there is no sandbox, or the team's `setup` fails."""

    def __init__(self, actor: Actor, confined: bool = False) -> None:
        """With `confined`, it is on even if the team has turned it off."""
        self.actor, self._spec = actor, actor.team.spec.sandbox
        self.enabled = self._spec.enabled or confined
        self._installed: dict[str, Path] = {}

    async def set_up(self) -> None:
        """Call it before `run`."""
        if (command := self._spec.setup) is not None:
            with self.actor.lease.stopwatch.stopped():
                self._installed = await self._set_up(command)

    async def run(
        self,
        command: Sequence[str],
        workspace: Path,
        stdin: bytes = b"",
        lent: Mapping[str, Path] | None = None,
        variables: Mapping[str, str] | None = None,
        repository: Repository | None = None,
        network: bool = False,
    ) -> ProgramResult:
        """The keys of `lent` are where its folders appear: absolute, or within the workspace.

        `repository` appears as its .git. With `network`, it has one even if the team gives none.
        """
        installed = {k: v for k, v in self._installed.items() if self._lends(workspace, k)}
        lent = {**self._read_only(workspace), **installed, **(lent or {})}
        root = tree.SEEN_AT if self.enabled else str(workspace)
        places = {os.path.join(root, place): source for place, source in lent.items()}
        bins = [f"{p}/{b}" for p, s in places.items() for b in ("bin", ".bin") if (s / b).is_dir()]
        own = [*SYSTEM_PATH] if self.enabled else os.get_exec_path()
        environment = {
            "PATH": os.pathsep.join([*bins, os.path.dirname(sys.executable), *own]),
            "HOME": "/tmp" if self.enabled else str(Path.home()),
            "LANG": "C.UTF-8",
            # An edit within the second, of the same size, would otherwise run stale bytecode.
            "PYTHONDONTWRITEBYTECODE": "1",
            **({} if self.enabled else _import_path(workspace, list(lent.values()))),
            **(variables or {}),
            **self._spec.env,
        }
        inside = {workspace / k: source for k, source in lent.items() if not os.path.isabs(k)}
        if repository and not self.enabled:
            inside[workspace / ".git"] = repository.folder
        if self.enabled:
            walls = await event_loops.in_thread(self._walls, workspace, places, repository, network)
            command = [*walls, "--", *command]
        with _mount_points(inside, linked=not self.enabled):
            return await runner.run(self.actor.node, command, workspace, stdin, environment, True)

    def _walls(
        self, workspace: Path, places: dict[str, Path], repository: Repository | None, network: bool
    ) -> list[str]:
        read = [source for place, source in places.items() if place == str(source)]
        pythons = {str(each): each for each in bubblewrap.interpreters(read)}
        pythons = {k: v for k, v in pythons.items() if k != "/" and not v.is_relative_to("/usr")}
        objects = {f"/{OBJECTS}": repository.objects} if repository else {}
        inner = bubblewrap.inner(workspace, self.actor.settings.folder, pythons | places | objects)
        if repository and _is_vacant(workspace / ".git"):
            inner += ["--bind", str(repository.folder), f"{tree.SEEN_AT}/.git"]
        shared = ["--share-net"] if network or self._spec.network else []
        return [*bubblewrap.outer(), *shared, *inner]

    def _read_only(self, workspace: Path) -> dict[str, Path]:
        lent = {}
        for name in [*self._spec.read, *self._own_dependencies()]:
            source = Path(os.path.normpath(self.actor.team.folder / os.path.expanduser(name)))
            if not source.exists():
                raise SetupError(f"`sandbox.read` lends {source}, which is not on this machine.")
            lent[str(source)] = source
            # So that `.venv/bin/pytest` and `node_modules` are found as in the user's own folder.
            tops = map(Path, filter(None, [self.actor.settings.folder, self.actor.team.folder]))
            top = next((each for each in tops if each in source.parents), None)
            if top and self._lends(workspace, str(source.relative_to(top))):
                lent[str(source.relative_to(top))] = source
        return lent

    def _lends(self, workspace: Path, place: str) -> bool:
        if _is_vacant(workspace / place):
            return True
        if self.actor.settings.untrusted:
            raise SetupError(f'An upload may not replace "{place}", which the team provides.')
        return False

    def _own_dependencies(self) -> list[str]:
        """Only the local cluster's processes share a machine and a user with whoever submitted."""
        settings = self.actor.settings
        if not (self.actor.node.options.is_local and self.enabled and settings.folder):
            return []
        folder = Path(settings.folder)
        return [str(folder / n) for n in settings.lent if own_dependencies.is_one(folder, n)]

    async def _set_up(self, command: list[str]) -> dict[str, Path]:
        """What `setup` added to the job's files. It has the network, so it sees no agent's edit."""
        actor, blobs = self.actor, self.actor.blobs
        files = await blobs.tree(actor.settings.trusted_origin)
        named = {os.path.normpath(word) for each in command for word in each.split()}
        deciding = {p: f for p, f in files.items() if DEPENDENCIES.search(p) or p in named}
        about = actor.team.address, self._spec.model_dump(), sys.prefix, deciding
        # An installer runs the workspace's own code, so what it leaves is that scope's alone.
        home = folders.private(folders.of_scope("setups", actor.scope_id, *about))
        folder, record = home / "files", home / "added"
        with (home / "lock").open("w") as lock:
            while not record.exists() and not server_monitor.try_lock(lock.fileno()):
                await asyncio.sleep(0.1)
            if not record.exists():
                await blobs.fetch(file.blob for file in files.values())
                await event_loops.in_thread(shutil.rmtree, folder, ignore_errors=True)
                folder.mkdir()
                await event_loops.in_thread(on_disk.write, folder, files, blobs.cache)
                await self._install(command, folder)
                (home / "draft").write_text("\0".join(_added(folder, set(files))))
                # The folder outlives the job, whose own files must go when it is deleted.
                await event_loops.in_thread(_remove_given, folder, files)
                (home / "draft").replace(record)
        return {each: folder / each for each in record.read_text().split("\0") if each}

    async def _install(self, command: list[str], folder: Path) -> None:
        variables = {name: value for name, value in os.environ.items() if REGISTRY.fullmatch(name)}
        certificates = [v for v in variables.values() if v[:1] == "/" and os.path.exists(v)]
        lent = {v: Path(v) for v in certificates if not v.startswith(("/etc/ssl/certs", "/usr"))}
        try:
            async with asyncio.timeout(SETUP_SECONDS):
                ended = await self.run(command, folder, b"", lent, variables, network=True)
        except TimeoutError:
            raise SetupError(f"`sandbox.setup` did not end within {SETUP_SECONDS} s.") from None
        if ended.status:
            raise SetupError(ended.failure("`sandbox.setup`"))


def _remove_given(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        with contextlib.suppress(OSError):
            # The installer may have put a link in a folder's place.
            if path.parent.resolve() == folder.resolve() / path.parent.relative_to(folder):
                path.unlink()


def _is_vacant(place: Path) -> bool:
    """The workspace's own file goes first, and no link may steer where a folder is mounted."""
    if place.resolve() != place:
        return False
    return not any(place.iterdir()) if place.is_dir() else not os.path.lexists(place)


@contextlib.contextmanager
def _mount_points(lent: Mapping[Path, Path], linked: bool) -> Iterator[None]:
    """What is lent leaves a link or an empty mount point, which is no change of a worker's."""
    for place, source in lent.items() if linked else ():
        if not os.path.lexists(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(source)
    try:
        yield
    finally:
        for place in lent:
            with contextlib.suppress(OSError):
                own = place.parent.resolve() == place.parent
                if own and (place.is_symlink() or place.stat().st_size == 0):
                    place.unlink()


def _import_path(workspace: Path, lent: list[Path]) -> dict[str, str]:
    """With no sandbox, the copy cannot appear where an editable install points."""
    projects = [copy for _, copy in bubblewrap.editable(workspace, [*lent, Path(sys.prefix)])]
    roots = [str(each / "src" if (each / "src").is_dir() else each) for each in projects]
    return {"PYTHONPATH": os.pathsep.join(dict.fromkeys(roots))} if roots else {}


def _added(folder: Path, given: set[str]) -> list[str]:
    """The topmost files and folders that were not there before, links apart."""
    known = {str(parent) for name in given for parent in Path(name).parents} | {"."}
    parents = [folder / name for name in known if (folder / name).is_dir()]
    found = [str(each.relative_to(folder)) for parent in parents for each in parent.iterdir()]
    new = [name for name in found if name not in given and name not in known]
    real = [name for name in new if (folder / name).resolve() == folder.resolve() / name]
    return [name for name in real if not name.endswith("__pycache__")]
