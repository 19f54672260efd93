"""Brings programs that are not on PATH from conda-forge."""

import asyncio
import fcntl
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chordal_cluster import folders
from chordal_schemas.errors import SetupError


def fetch(program: str, package: str) -> str:
    """The path of conda-forge's build of `program`, which is downloaded once."""
    prefix = folders.downloads() / program

    def download() -> None:
        print(f"Downloading {program} from conda-forge to {prefix}", file=sys.stderr)
        from_conda_forge(program, [package], prefix)

    once(prefix, download)
    return str(prefix / "bin" / program)


def once(folder: Path, fill: Callable[[], None]) -> None:
    """Fills `folder`, unless this or another process has."""
    complete = folder / ".complete"
    if not complete.exists():
        with (folders.private(folder) / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                fill()
                complete.touch()


def from_conda_forge(program: str, packages: list[str], prefix: Path) -> None:
    import rattler

    async def solve_and_install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    try:
        # The caller's thread may already be running an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    except Exception as error:
        raise SetupError(
            f"Could not download {program} from conda-forge: {error}\n"
            f"Install it with your package manager, so that {program} is on PATH."
        ) from error
