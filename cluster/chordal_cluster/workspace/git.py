"""Runs git, with nothing from the environment that could point it at another repository."""

import os
import subprocess
from pathlib import Path

from chordal_schemas.errors import SetupError


def run(
    folder: Path, *words: str, stdin: bytes = b"", personal: bool = False
) -> subprocess.CompletedProcess[bytes]:
    """With `personal`, the user's own configuration counts, such as their global ignore file."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if not personal:
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *words],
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
