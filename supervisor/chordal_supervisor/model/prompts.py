"""What the supervisor's model is told, and the tools that it is offered."""

import functools
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic_ai.tools import ToolDefinition

from chordal_cluster.team import team_code
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import InputError
from chordal_schemas.submission import Submission
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.text import as_text, clip, counted, excerpt, listed
from chordal_supervisor.files import outline

INPUT_SIZE = 24_000
TEMPLATE_SIZE = 8000
GUIDE_SIZE = 8000
SHAPE_SIZE = 400
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}

RULES = """\
You supervise a team of workers. They have the tools and the data, and you do no work yourself. \
Every reply of yours calls one of these:

- `delegate` starts subtasks, in parallel. A simple goal needs one. A worker sees only its \
instruction, its input, and the outputs and file edits of the subtasks in its `after`, so put \
every name and fact that it needs in its instruction. `$goal` there stands for the whole goal.
- `finish` gives the user the answer, once the results hold it. Judge a result by what really ran, \
not by what it claims. To have it done again, delegate it with a new id, `redo` and your feedback.
- `ask` is only for a choice or a fact that nobody but the user can give."""

DELEGATE = "Delegate the work that this goal needs."
IN_THREAD = f"{DELEGATE} If it is only small talk, answer it with finish."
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


def about_files(files: Tree, goal: str, guide: tuple[str, str] | None) -> list[str]:
    heading = f"Each worker gets a copy of the workspace, with {counted(len(files), 'file')}:"
    parts = [f"{heading}\n{outline.of(files, goal)}"]
    if guide:
        parts.append(f"The project's {guide[0]}:\n{excerpt(guide[1], GUIDE_SIZE)}")
    return parts


def opening(submission: Submission, about_files: list[str], in_thread: bool = False) -> str:
    parts = [submission.background, f"Goal: {submission.goal or 'Deal with the input.'}"]
    if submission.input is not None:
        parts.append(f"Input:\n{excerpt(as_text(submission.input), INPUT_SIZE)}")
        parts.append(
            'To hand the whole input to a subtask, set its `input` to "$input". For a part, '
            'add a path, as in "$input/items/0".'
        )
    parts += about_files
    return "\n\n".join(filter(None, [*parts, IN_THREAD if in_thread else DELEGATE]))


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _texts(description: str) -> dict[str, Any]:
    return {"type": "array", "items": TEXT, "description": description}


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def tool(name: str, does: str, required: list[str], /, **properties: Any) -> ToolDefinition:
    schema = _object(required, **properties)
    return ToolDefinition(name=name, description=does, parameters_json_schema=schema, strict=False)


def tools(team: Team, has_files: bool, has_input: bool) -> list[ToolDefinition]:
    subtask = _object(
        ["id", "worker", "instruction"],
        id=_text("Short and new."),
        worker={"type": "string", "enum": list(team.spec.workers)},
        instruction=TEXT,
        after=_texts("Ids of other subtasks whose outputs it needs."),
        criteria=_texts("What a good result meets."),
        redo=_text(
            "The id that it replaces. That one's edits are dropped, unless it is in `after`."
        ),
    )
    # A small model fills in every field that it is offered, so it is offered only those of use.
    if has_files:
        subtask["properties"]["files"] = _texts("Only these paths. Images and PDFs are shown.")
    if has_input or any(not each.calls_model for each in team.spec.workers.values()):
        subtask["properties"]["input"] = {"description": "Any JSON."}
    makes_lists = any(w.output or not w.calls_model for w in team.spec.workers.values())
    if has_files or has_input or makes_lists:
        subtask["properties"]["each"] = _text(
            "Makes one subtask an item, with the item as input: $files/GLOB, $input/PATH, "
            "$results/ID/PATH of an earlier round, or the id of the stage before. `after`, "
            "`include` and `redo` then take its id for all items."
        )
        despite = {"type": "boolean", "description": "Runs even if some of its `after` failed."}
        subtask["properties"]["despite_failures"] = despite
    subtasks = {"type": "array", "items": subtask}
    ending = {
        "include": _texts('Ids of long outputs to append unchanged, or ["*"].'),
        "success": {"type": "boolean", "description": "False if the goal cannot be met."},
    }
    offered = [
        tool("delegate", "Have workers do subtasks.", ["subtasks"], subtasks=subtasks),
        tool("finish", "Answer the user.", ["answer"], answer=TEXT, **ending),
        tool("ask", "Ask the user, who knows less than your workers.", ["question"], question=TEXT),
    ]
    place = dict.fromkeys(["offset", "limit", "column"], NUMBER)
    on_files = [
        tool("Read", "Read a file.", ["file_path"], file_path=TEXT, **place),
        tool("Glob", "List files, as with **/*.py.", ["pattern"], pattern=TEXT),
        tool("Grep", "Find lines by a regex.", ["pattern"], pattern=TEXT, path=TEXT, glob=TEXT),
    ]
    return offered + on_files if has_files else offered
