"""Finds the files under a folder, leaving out what git ignores and what holds secrets.

It never runs git, and opens each name relative to its open folder without following links: an
agent can write to a workspace while it is being walked, and must not lead the walk out of it.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from chordal_cluster.secrets.credential_files import NAMES, is_credential
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

LARGEST_IGNORE_FILE = MB
DEEPEST = 100
NEVER = {".git", ".hg", ".svn", "node_modules", "__pycache__"}
Rules = list[tuple[str, GitIgnoreSpec]]
"""Each with the folder that it speaks for, outermost first."""


@dataclass(frozen=True)
class FoundFile:
    root: Path
    parts: tuple[str, ...]
    stamp: tuple[int, ...] = ()
    """Changes when the file does."""
    problem: Unreadable | OSError | None = None

    @property
    def path(self) -> Path:
        return self.root.joinpath(*self.parts)

    def read(self, most: int) -> bytes:
        """The file's first `most` bytes."""
        if self.problem:
            raise self.problem
        with (
            _opened(self.root, self.parts) as descriptor,
            open(descriptor, "rb", closefd=False) as file,
        ):
            status = os.fstat(descriptor)
            _check_kind(status.st_mode)
            return file.read(min(most, status.st_size))


def files(root: Path, without: Path | None = None) -> Iterator[FoundFile]:
    """`root` is a resolved path, of a folder or of one file. `without` is a folder to pass by."""
    if root.is_dir() and NAMES.isdisjoint(root.parts):
        yield from _under(root, (), _inherited(root), without)
    else:
        yield _found(root.parent, (root.name,), root.stat())


@contextlib.contextmanager
def _opened(root: Path, parts: tuple[str, ...]) -> Iterator[int]:
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            inner = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


def _under(
    root: Path, parts: tuple[str, ...], rules: Rules, without: Path | None
) -> Iterator[FoundFile]:
    if len(parts) > DEEPEST:
        yield FoundFile(root, parts, problem=Unreadable(f"it is over {DEEPEST} folders deep"))
        return
    entries: dict[str, os.stat_result] = {}
    try:
        with _opened(root, parts) as folder:
            for name in sorted(set(os.listdir(folder)) - NEVER):
                with contextlib.suppress(FileNotFoundError):
                    entries[name] = os.lstat(name, dir_fd=folder)
    except OSError as error:
        yield FoundFile(root, parts, problem=error)
        return
    if parts and ("pyvenv.cfg" in entries or root.joinpath(*parts) == without):
        return
    rules = rules + _rules_of(root, parts)
    here = _as_prefix(root.joinpath(*parts))
    for name, status in entries.items():
        if stat.S_ISDIR(status.st_mode):
            if _ignored(f"{here}{name}/", rules):
                continue
            if is_credential(name):
                yield _found(root, (*parts, name), status)
            else:
                yield from _under(root, (*parts, name), rules, without)
        elif name != ".gitignore" and not _ignored(here + name, rules):
            yield _found(root, (*parts, name), status)


def _found(root: Path, parts: tuple[str, ...], status: os.stat_result) -> FoundFile:
    try:
        if is_credential(parts[-1]) or not NAMES.isdisjoint(root.parts):
            raise Unreadable("files of this name hold secrets")
        _check_kind(status.st_mode)
    except Unreadable as problem:
        return FoundFile(root, parts, problem=problem)
    return FoundFile(root, parts, (status.st_ino, status.st_size, status.st_ctime_ns))


def _check_kind(mode: int) -> None:
    if stat.S_ISLNK(mode):
        raise Unreadable("it is a link, and links inside a folder are not followed")
    if not stat.S_ISREG(mode):
        raise Unreadable("it is not a regular file")


def _as_prefix(folder: Path) -> str:
    return os.path.join(folder, "")


def _rules_of(root: Path, parts: tuple[str, ...]) -> Rules:
    patterns: list[str] = []
    for file in ((".git", "info", "exclude"), (".gitignore",)):
        with contextlib.suppress(OSError, Unreadable):
            text = FoundFile(root, (*parts, *file)).read(LARGEST_IGNORE_FILE)
            patterns += filter(_is_valid, text.decode("utf-8-sig", "replace").splitlines())
    folder = _as_prefix(root.joinpath(*parts))
    return [(folder, GitIgnoreSpec.from_lines(patterns))] if patterns else []


def _is_valid(pattern: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([pattern])
    except Exception:  # pathspec's own error, or that of whichever regex engine it found.
        return False
    return True


def _inherited(root: Path) -> Rules:
    """The rules of the repository around `root`, unless they ignore it: it was asked for."""
    outward = [root, *root.parents]
    top = next((i for i, each in enumerate(outward) if os.path.exists(each / ".git")), 0)
    rules: Rules = []
    for i in range(top, 0, -1):
        rules += _rules_of(outward[i], ())
        if _ignored(_as_prefix(outward[i - 1]), rules):
            return []
    return rules


def _ignored(path: str, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return verdict
    return False
