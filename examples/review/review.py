"""The plan and the four workers."""

import importlib.util
import math
import os
from pathlib import Path
from typing import Any

import analysers
from findings import ShardReview, combine, from_hit
from rules import BY_CODE, COMPILE, SPECIALTIES

import chordal

DEFAULT_PACKAGE = "celery"
SHARD_BYTES = 500_000
# Every subtask gets its own copy of the workspace, so past a few shards the copying costs more
# than the analysis.
MAX_SHARDS = 4


def plan(job: Any) -> list[dict[str, Any]]:
    """Give every shard of the files to every specialty."""
    root, name = _code_under_review(job.workspace)
    sizes = _python_files(root)
    if not sizes:
        raise ValueError(f"There are no Python files in {name}. Pass another with --workspace.")
    shards = _shard(sizes)
    return [
        {
            "id": f"{specialty}-{number}",
            "worker": specialty,
            "instruction": f"Check {specialty} in shard {number} of {len(shards)}.",
            "input": {"files": files},
        }
        for specialty in SPECIALTIES
        for number, files in enumerate(shards, start=1)
    ]


def syntax(assignment: chordal.Assignment) -> ShardReview:
    return _review("syntax", assignment)


def security(assignment: chordal.Assignment) -> ShardReview:
    return _review("security", assignment)


def performance(assignment: chordal.Assignment) -> ShardReview:
    return _review("performance", assignment)


def practices(assignment: chordal.Assignment) -> ShardReview:
    return _review("practices", assignment)


def _review(specialty: str, assignment: chordal.Assignment) -> ShardReview:
    root, name = _code_under_review(assignment.workspace)
    files = _assigned_files(assignment.input, root)
    codes = [code for code, rule in BY_CODE.items() if rule.specialty == specialty]
    hits = analysers.ruff(root, files, [code for code in codes if code != COMPILE])
    if COMPILE in codes:
        hits += analysers.compiler(root, files)
    findings = combine([from_hit(hit) for hit in hits])
    return ShardReview(specialty=specialty, of=name, files=len(files), findings=findings)


def _assigned_files(given: Any, root: Path) -> list[str]:
    # A supervising model can write this input, so it may name only files under review.
    files = given.get("files") if isinstance(given, dict) else None
    if not isinstance(files, list) or not files:
        raise ValueError('The input must name the files to check: {"files": ["path", ...]}')
    known = _python_files(root)
    for file in files:
        if not isinstance(file, str) or file not in known:
            raise ValueError(f"{file!r} is not one of the Python files under review.")
    return files


def _code_under_review(workspace: str | None) -> tuple[Path, str]:
    if workspace is not None:
        return Path(workspace), "the workspace"
    spec = importlib.util.find_spec(DEFAULT_PACKAGE)
    if spec is None or spec.origin is None:
        raise ValueError(f"{DEFAULT_PACKAGE} is not installed. Pass a folder with --workspace.")
    return Path(spec.origin).parent, f"the installed {DEFAULT_PACKAGE}"


def _python_files(root: Path) -> dict[str, int]:
    """Each file's size, by its path from the root: the root differs from subtask to subtask."""
    sizes = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _is_foreign(Path(folder, name))]
        for path in (Path(folder, name) for name in names if name.endswith(".py")):
            if path.is_file() and not path.is_symlink():
                sizes[path.relative_to(root).as_posix()] = path.stat().st_size
    return sizes


def _is_foreign(folder: Path) -> bool:
    return folder.name in {".git", "node_modules", "site-packages"} or (
        (folder / "pyvenv.cfg").exists()
    )


def _shard(sizes: dict[str, int]) -> list[list[str]]:
    """Deal the files out, the largest first, each to the shard that is lightest so far."""
    count = max(1, min(math.ceil(sum(sizes.values()) / SHARD_BYTES), MAX_SHARDS, len(sizes)))
    shards: list[list[str]] = [[] for _ in range(count)]
    loads = [0] * count
    for file in sorted(sizes, key=lambda file: (-sizes[file], file)):
        lightest = loads.index(min(loads))
        shards[lightest].append(file)
        loads[lightest] += sizes[file]
    return [sorted(shard) for shard in shards if shard]
