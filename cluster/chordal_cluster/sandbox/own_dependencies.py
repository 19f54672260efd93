"""The git-ignored folders in which a project has installed its dependencies."""

import posixpath
from collections.abc import Collection
from pathlib import Path

PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")
NAMES = (".venv", "venv", ".env", "env", "node_modules")
MOST = 50


def found_in(folder: Path, files: Collection[str]) -> list[str]:
    """`files` are those of the workspace, so a folder with none of them is ignored."""
    projects = {posixpath.dirname(p) for p in files if posixpath.basename(p) in PROJECT_FILES}
    near_top = sorted({"", *projects}, key=lambda path: (path.count("/"), path))
    names = [posixpath.join(project, name) for project in near_top for name in NAMES]
    real = [name for name in names if is_one(folder, name)][:MOST]
    return [name for name in real if not any(path.startswith(f"{name}/") for path in files)]


def is_one(folder: Path, name: str) -> bool:
    """No link on the way counts, since it could lead anywhere."""
    path = folder / name
    if path.name not in NAMES or path.resolve() != path or not path.is_relative_to(folder):
        return False
    return path.is_dir() if path.name == "node_modules" else (path / "pyvenv.cfg").is_file()
