"""Finds and imports what a team file refers to, as `file.py:name` or `module:name`."""

import ast
import functools
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from chordal_schemas.errors import InputError, NoEffectError
from chordal_schemas.text import suggestion

SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".go", ".php", ".r", ".lua")
NOT_SOURCE = ("node_modules", "__pycache__")
MOST_SOURCE_FILES = 5000

_lock = threading.RLock()
_modules: dict[Path, ModuleType] = {}
_folders: list[str] = []


def is_object(reference: str) -> bool:
    """Whether it stands for an object that a team.py has given. See `Team.as_data`."""
    return bool(re.fullmatch(r".+\.py#\d+:\w+", reference))


def problem(folder: Path, reference: str) -> str | None:
    """What is wrong with `reference`, as far as can be seen without running any code."""
    source, _, name = reference.rpartition(":")
    if is_object(reference):
        return None
    if not source or not name.isidentifier():
        return f'"{reference}" should name a file and something in it, such as tools.py:find.'
    if not source.endswith(".py"):
        return None if re.fullmatch(r"[\w.]+", source) else f'"{source}" is not a Python file.'
    file = folder / source
    if not file.is_file():
        near = (os.path.relpath(each, folder) for each in file.parent.glob("*.py"))
        return f'there is no file "{source}". {suggestion(source, near)}'
    try:
        names = _defined_names(file.read_bytes())
    except SyntaxError as error:
        return f"{source}:{error.lineno} is not valid Python: {error.msg}."
    except (OSError, ValueError) as error:
        return f"{source} cannot be read: {error}"
    if name not in names and not names.keys() & {"*", "__getattr__", "globals"}:
        return f'{source} has no "{name}". {suggestion(name, names)}'
    return None


@functools.lru_cache(maxsize=16)
def _defined_names(source: bytes) -> dict[str, None]:
    names: dict[str, None] = {}
    waiting: list[ast.AST] = [ast.parse(source)]
    for node in waiting:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names[node.name] = None
            continue
        if isinstance(node, ast.alias):
            names[node.asname or node.name] = None
        elif isinstance(node, ast.Name) and (type(node.ctx) is ast.Store or node.id == "globals"):
            names[node.id] = None
        waiting.extend(ast.iter_child_nodes(node))
    return names


def load(folder: Path, reference: str) -> Any:
    source, _, name = reference.rpartition(":")
    with _lock:
        try:
            enter(folder)
            if is_object(reference):
                source, _, number = source.rpartition("#")
                return load(folder, f"{source}:team").part(source, int(number), name)
            if not source.endswith(".py"):
                return getattr(importlib.import_module(source), name)
            file = (folder / source).resolve()
            if file not in _modules:
                enter(file.parent)
                _modules[file] = _import(file)
            return getattr(_modules[file], name)
        except (Exception, SystemExit) as error:
            why = describe(error, folder)
            raise InputError(f"{reference} could not be loaded: {why}") from None


def entered() -> list[str]:
    """The teams' folders that are on this process's path, the earliest first."""
    return _folders[::-1]


def enter(folder: Path) -> None:
    """Let the files in `folder` import each other, rather than another team's of the same name."""
    entry = str(folder.resolve())
    if _folders[:1] == [entry]:
        return
    others = [other for other in _folders if other != entry]
    for name, module in list(sys.modules.items()) if others else ():
        origin = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        top = name.partition(".")[0]
        places = (f"{other}/{top}" for other in others)
        theirs = any(origin == f"{p}.py" or str(origin).startswith(f"{p}/") for p in places)
        if theirs and ((folder / f"{top}.py").exists() or (folder / top).is_dir()):
            del sys.modules[name]
    _folders[:] = [entry, *others]
    # Last on the path, so that a team's `redis.py` or `types.py` cannot replace the real one.
    sys.path[:] = [*(each for each in sys.path if each not in _folders), *_folders]


def _import(file: Path) -> ModuleType:
    name = f"team_file_{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}"
    if file.stem.isidentifier():
        found = importlib.util.find_spec(file.stem)
        if found and found.origin and Path(found.origin).resolve() == file:
            # A pickle from a process in which the plain name was taken has the other name.
            sys.modules[name] = importlib.import_module(file.stem)
            return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe(error: BaseException, folder: Path) -> str:
    """An exception from a team's code, with the last line of that code which it passed."""
    inside = f"{folder.resolve()}{os.sep}"
    frames = [
        f" ({frame.filename.removeprefix(inside)}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(inside) and "site-packages" not in frame.filename
    ]
    return f"{type(error).__name__}: {error}".removesuffix(": ") + "".join(frames[-1:])


def promises_no_effect(error: BaseException) -> bool:
    # Code that raises a `ModelRetry` has imported it. Other processes are spared the import.
    retry = getattr(sys.modules.get("pydantic_ai.exceptions"), "ModelRetry", NoEffectError)
    return isinstance(error, NoEffectError | retry)


def source_files(folder: Path) -> list[Path]:
    """The code in a team's folder, or the first few thousand files of it."""
    found: list[Path] = []
    for visited, (parent, folders, files) in enumerate(os.walk(folder)):
        if "pyvenv.cfg" in files and visited:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in NOT_SOURCE)
        found += [Path(parent, name) for name in sorted(files) if name.lower().endswith(SOURCE)]
        if max(len(found), visited) > MOST_SOURCE_FILES:
            break
    return found
