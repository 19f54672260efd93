"""Reads each SKILL.md, and chooses a worker's skills. A bad skill is a warning, never an error."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from chordal_cluster.extraction import data_files, front_matter
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.text import clip, valid_text

if TYPE_CHECKING:
    from chordal_cluster.workspace.tree import Tree

MAIN_FILE = "SKILL.md"
MOST_SKILLS = 200
DEEPEST = 3
MOST_BYTES = size_limits.MB
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
ONLY_BY_NAME = "disable-model-invocation"
USED = {"name", "description", ONLY_BY_NAME}
UNUSED = {"license", "compatibility", "metadata", "allowed-tools"}


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    is_automatic: bool
    """Otherwise only a worker that names it has it."""
    folder: str = field(compare=False)
    files: "Tree | None" = field(compare=False)
    """Null for a team's skill, whose folder is on the disk."""


@dataclass
class Catalog:
    skills: dict[str, Skill] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def read(self, folder: str, text: Callable[[], str], files: "Tree | None" = None) -> None:
        try:
            self.add(self._parsed(folder, text(), files))
        except InputError as error:
            self.warnings.append(f"A skill was skipped. {error}")

    def _parsed(self, folder: str, text: str, files: "Tree | None") -> Skill:
        file, expected = valid_text(f"{folder}/{MAIN_FILE}"), valid_text(PurePath(folder).name)
        fields, body = front_matter.read(file, text, USED, UNUSED) or ({}, "")
        name, description = (fields[k].text if k in fields else "" for k in ("name", "description"))
        if not (description := " ".join(description.split())):
            raise InputError(f"{file}: it needs front matter with a `name` and a `description`.")
        if not _is_name(name):
            rule = f"up to {LONGEST_NAME} lower-case letters, digits and single hyphens"
            problem = f'{file}: its name, "{clip(name, 80)}", should be {rule}.'
            if not _is_name(expected):
                raise InputError(problem)
            self.warnings += [f'{problem} It is "{expected}" here.'] if name else []
            name = expected
        elif name != expected:
            self.warnings.append(f'{file}: its name, "{name}", should be that of its folder.')
        if len(description) > LONGEST_DESCRIPTION:
            self.warnings.append(
                f"{file}: its description is cut to {LONGEST_DESCRIPTION:,} characters."
            )
        is_automatic = ONLY_BY_NAME not in fields or fields[ONLY_BY_NAME].text.lower() != "true"
        return Skill(
            name, clip(description, LONGEST_DESCRIPTION), body, is_automatic, folder, files
        )

    def add(self, skill: Skill) -> None:
        """Of two with one name, the first stays."""
        skipped = f"A skill was skipped. {valid_text(skill.folder)}:"
        if (first := self.skills.get(skill.name)) is None and len(self.skills) < MOST_SKILLS:
            self.skills[skill.name] = skill
        elif first is None:
            self.warnings.append(f"{skipped} there are over {MOST_SKILLS} skills.")
        elif first != skill:
            self.warnings.append(f'{skipped} {valid_text(first.folder)} is also "{skill.name}".')

    def joined(self, workspace: "Catalog") -> "Catalog":
        """A workspace is data, so it cannot replace a skill of the team's."""
        both = Catalog(dict(self.skills), list(workspace.warnings))
        for skill in workspace.skills.values():
            both.add(skill)
        return both

    def of_worker(self, spec: WorkerSpec) -> Mapping[str, Skill]:
        if spec.skills is None:
            return {
                n: each for n, each in self.skills.items() if each.is_automatic and spec.calls_model
            }
        return {name: self.skills[name] for name in spec.skills if name in self.skills}


def _is_name(name: str) -> bool:
    return len(name) <= LONGEST_NAME and name == name.lower() and bool(NAME.fullmatch(name))


def in_folders(folders: Iterable[Path]) -> Catalog:
    """Each holds skills, or is one."""
    found = Catalog()
    for folder in folders:
        for file in _main_files(folder, DEEPEST):
            if file.name == MAIN_FILE:
                found.read(str(file.parent), partial(data_files.read_text, file, MOST_BYTES))
            else:
                found.warnings.append(misnamed(str(file)))
    return found


def _main_files(folder: Path, depth: int) -> list[Path]:
    """A collection of skills often has them in groups. What is inside a skill is no other one."""
    try:
        inside = sorted(folder.iterdir())
    except OSError:
        return []
    if own := [each for each in inside if each.name.upper() == MAIN_FILE.upper()]:
        return own[:1]
    below = (each for each in inside if depth and not each.name.startswith((".", "node_modules")))
    return [file for each in below for file in _main_files(each, depth - 1)]


def misnamed(file: str) -> str:
    return f"A skill was skipped. {valid_text(file)}: its name should be {MAIN_FILE}."
