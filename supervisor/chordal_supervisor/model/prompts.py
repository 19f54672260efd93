"""What the supervisor's model is told."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from chordal_cluster.skills.catalog import Skill
from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import outline
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import InputError
from chordal_schemas.submission import Submission
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.text import as_text, clip, counted, excerpt, listed

INPUT_SIZE = 24_000
LIST_SIZE = 4000
TEMPLATE_SIZE = 8000
MOST_SKILLS = 50
ABOUT_GIT = (
    "A worker with Bash has git's history, sees earlier work with `git diff base`, and may commit. "
    "The user then puts the commits on a branch. The job makes no branch, and pushes nothing."
)
GUIDE_SIZE = 8000
SHAPE_SIZE = 400

RULES = "You supervise workers, who have the tools and the data. You do no work yourself."
DELEGATE = "Delegate the work that this goal needs."
ASSIGN = (
    "Call assign with the worker who should do this. Only if it needs two different workers, or "
    "is large enough to split, call delegate."
)
MAP = "If it asks something of each row or document, call map, and never copy them. Otherwise:"
IN_THREAD = "If it is only small talk, answer it with finish."
AFTER_ROUND = "If the goal is met, call finish with the answer."
AFTER_GROUPS = (
    "Code made these counts, from every row. If the goal is met, call finish with a short answer "
    "that uses them. Never list the rows: its `tables` gives them to the user. Call query only "
    "for a figure that is not above."
)
ON_CONFLICT = (
    "Every side is kept. Redo one of the subtasks, which then starts from the other's files, or "
    "delegate one that removes the conflict markers and .chordal-conflict files."
)


@functools.cache
def system(team: Team) -> str:
    """It may import the team's `output` types."""
    workers = [_about_worker(team, name, spec) for name, spec in team.spec.workers.items()]
    instructions = team.spec.supervisor.instructions.strip()
    parts = [RULES, "\n".join(["Your workers:", *workers]), instructions]
    if team.spec.plans:
        templates = [
            f"- {name}: {each.description}\n  {excerpt(as_text(each.subtasks), TEMPLATE_SIZE)}"
            for name, each in team.spec.plans.items()
        ]
        heading = "Plan templates. Where one fits, delegate its subtasks, fitted to the goal:"
        parts.append("\n".join([heading, *templates]))
    return "\n\n".join(filter(None, parts))


def _about_worker(team: Team, name: str, spec: WorkerSpec) -> str:
    facts = [f"- {name}: {spec.description}".strip()]
    if spec.calls_model:
        facts.append(f"Tools: {listed((tool.name for tool in spec.tools), 30) or 'none'}.")
    if spec.skills is not None:
        facts.append(f"Skills: {listed(spec.skills) or 'none'}.")
    if spec.sees_goal:
        facts.append("It also sees the goal.")
    if spec.output is not None:
        facts.append(f"Output: {clip(_output_shape(team, spec.output), SHAPE_SIZE)}")
    return " ".join(facts)


def _output_shape(team: Team, output: str | dict[str, Any]) -> str:
    if isinstance(output, dict):
        return _shape(output, output)
    try:
        named = team_code.load(team.folder, output)
        schema = named if isinstance(named, dict) else TypeAdapter(named).json_schema()
    except (InputError, PydanticUserError):  # This machine may lack what only a worker needs.
        return output.rpartition(":")[2]
    return _shape(schema, schema)


def _shape(schema: Any, root: dict[str, Any], depth: int = 0) -> str:
    """Much shorter than the schema, as in {total: number, lines: [{name: string}]}."""
    if not isinstance(schema, dict) or depth > 5:
        return "any"
    if "$ref" in schema:
        return _shape(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]), root, depth + 1)
    if "enum" in schema:
        return "|".join(map(as_text, schema["enum"]))
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(_shape(each, root, depth + 1) for each in forms)
    if fields := schema.get("properties"):
        shapes = (f"{name}: {_shape(each, root, depth + 1)}" for name, each in fields.items())
        return "{" + ", ".join(shapes) + "}"
    if schema.get("type") == "array":
        return f"[{_shape(schema.get('items'), root, depth + 1)}]"
    return as_text(schema.get("type", "any"))


def about_skills(skills: Mapping[str, Skill]) -> str:
    lines = [f"- {name}: {clip(each.description, 150)}" for name, each in skills.items()]
    heading = "Workers can load these skills. Name one in an instruction where it fits:"
    return "\n".join([heading, *lines[:MOST_SKILLS]]) if lines else ""


def about_files(files: Tree, goal: str, guide: tuple[str, str] | None) -> list[str]:
    heading = f"Each worker gets a copy of the workspace, with {counted(len(files), 'file')}:"
    parts = [f"{heading}\n{outline.of(files, goal)}"]
    if guide:
        parts.append(f"The project's {guide[0]}:\n{excerpt(guide[1], GUIDE_SIZE)}")
    return parts


@dataclass(frozen=True)
class Abilities:
    """What a job can use. A small model fills in all that it is offered, and each costs tokens."""

    has_files: bool
    has_input: bool
    is_wide: bool
    """It has files, a list or a group."""
    sources: Sequence[str]
    """Some of what `map` could read. Empty if there is nothing, or no worker for it."""
    assignees: Sequence[str]
    """The workers that `assign` may give the whole goal to."""
    can_redo: bool


def opening(submission: Submission, about: list[str], can: Abilities, in_thread: bool) -> str:
    """`about` tells of the job's files, and of its input if that is too long a list to show."""
    parts = [submission.background, f"Goal: {submission.goal or 'Deal with the input.'}"]
    if submission.input is not None:
        if not is_long_list(submission.input):
            parts.append(f"Input:\n{excerpt(as_text(submission.input), INPUT_SIZE)}")
        parts.append(
            'To hand the whole input to a subtask, set its `input` to "$input". For a part, '
            'add a path, as in "$input/items/0".'
        )
    ways = [can.sources and MAP, ASSIGN if can.assignees else DELEGATE, in_thread and IN_THREAD]
    last = " ".join(each for each in ways if isinstance(each, str))
    return "\n\n".join(filter(None, [*parts, *about, last]))


def is_long_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 20 and len(as_text(value[:2000])) > LIST_SIZE
