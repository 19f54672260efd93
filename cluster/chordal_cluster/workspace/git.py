"""Runs git, with nothing from the environment that could point it at another repository."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chordal_schemas.errors import SetupError

IMPERSONAL = ["-c", f"core.excludesFile={os.devnull}", "-c", f"core.attributesFile={os.devnull}"]


def run(
    folder: Path, *words: str, stdin: bytes = b"", personal: bool = False
) -> subprocess.CompletedProcess[bytes]:
    """With `personal`, the user's own configuration counts, such as their global ignore file."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if not personal:
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *([] if personal else IMPERSONAL), *words],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env=environment,
        )
    except FileNotFoundError:
        raise SetupError("Workspaces need git, which is not on PATH. Install it.") from None


def output(folder: Path, *words: str, stdin: bytes = b"", personal: bool = False) -> bytes:
    done = run(folder, *words, stdin=stdin, personal=personal)
    if done.returncode:
        raise SetupError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


@contextmanager
def no_repository() -> Iterator[list[str]]:
    """Options under which git sees a folder's files, but no repository's index or settings."""
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        for name in ("objects", "refs"):
            Path(empty, name).mkdir()
        yield [f"--git-dir={empty}", "--work-tree=."]


def ignored(folder: Path, names: list[str]) -> set[str]:
    """Those that the folder's own .gitignore files name."""
    if not names:
        return set()
    # The prefix keeps a name that starts with a colon from being read as a pattern.
    given = b"\0".join(b"./" + os.fsencode(name) for name in names)
    with no_repository() as options:
        found = run(folder, *options, "check-ignore", "--no-index", "-z", "--stdin", stdin=given)
    return {os.fsdecode(each[2:]) for each in found.stdout.split(b"\0") if each}
