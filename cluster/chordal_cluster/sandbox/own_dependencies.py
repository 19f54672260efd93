"""The untracked folders in which a project has installed its dependencies."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")
NAMES = (".venv", "venv", ".env", "env", "node_modules")
MOST = 50


def found_in(folder: Path, files: Mapping[str, bool]) -> list[str]:
    """`files` are those that git does not ignore, each with whether it tracks them."""
    manifests = (path for path in files if posixpath.basename(path) in PROJECT_FILES)
    projects = {posixpath.dirname(p) for p in manifests if set(p.split("/")).isdisjoint(NAMES)}
    near_top = sorted({"", *projects}, key=lambda path: (path.count("/"), path))
    names = [posixpath.join(project, name) for project in near_top for name in NAMES]
    real = [name for name in names if is_one(folder, name)][:MOST]
    tracked = [path for path, is_tracked in files.items() if is_tracked]
    return [name for name in real if not any(path.startswith(f"{name}/") for path in tracked)]


def is_one(folder: Path, name: str) -> bool:
    """No link on the way counts, since it could lead anywhere."""
    path = folder / name
    if path.name not in NAMES or path.resolve() != path or not path.is_relative_to(folder):
        return False
    return path.is_dir() if path.name == "node_modules" else (path / "pyvenv.cfg").is_file()
