"""What the supervisor's model is told, and the three tools that it is offered."""

from typing import Any

from pydantic_ai.tools import ToolDefinition

from chordal_cluster.team.loaded_team import Team
from chordal_schemas.size_limits import valid_text
from chordal_schemas.submission import Submission
from chordal_schemas.text import as_text, counted, excerpt

INPUT_SIZE = 24_000
TEMPLATE_SIZE = 8000
FILES_SHOWN = 200

RULES = """\
You supervise a team of workers. You do none of the work yourself: you plan it, review what comes \
back, and answer. Every reply of yours must call a tool.

- `delegate` runs subtasks in parallel. A worker sees only its own instruction, input and \
criteria, and the outputs of the subtasks in its `after`. It does not see the goal, so make each \
instruction complete. Put all the steps you can foresee in one plan, linked with `after`.
- Judge each result by its criteria and by the tools that really ran, not by what it claims. To \
have one done again, delegate a subtask with a new id, `redo` set to the old id, and your feedback \
in its instruction. It may go to another worker.
- A worker's edits to files reach the subtasks that come `after` it, and every later round. A redo \
drops the edits of what it replaces, unless it also lists that in `after`.
- `ask` only for what you cannot go on without.
- `finish` when the goal is met, or with `success` false when it cannot be. Do not copy long \
outputs into your answer: list their ids in `include`."""

ON_CONFLICT = (
    "Both sides are kept. Redo one of the subtasks, which then starts from the other's files, or "
    "delegate one that removes the conflict markers and .chordal-conflict files."
)


def system(team: Team) -> str:
    workers = [f"- {name}: {spec.description}".strip() for name, spec in team.spec.workers.items()]
    parts = [
        RULES,
        "\n".join(["Your workers:", *workers]),
        team.spec.supervisor.instructions.strip(),
    ]
    if team.spec.plans:
        templates = [
            f"- {name}: {each.description}\n  {excerpt(as_text(each.subtasks), TEMPLATE_SIZE)}"
            for name, each in team.spec.plans.items()
        ]
        heading = "Plan templates. Where one fits, delegate its subtasks, fitted to the goal:"
        parts.append("\n".join([heading, *templates]))
    return "\n\n".join(filter(None, parts))


def opening(submission: Submission, files: list[str] | None) -> str:
    parts = [submission.background, f"Goal: {submission.goal or 'Deal with the input.'}"]
    if submission.input is not None:
        parts.append(f"Input:\n{excerpt(as_text(submission.input), INPUT_SIZE)}")
        parts.append(
            'To hand the whole input to a subtask, set its `input` to "$input". For a part, '
            'add a path, as in "$input/items/0".'
        )
    if files is not None:
        more = [f"and {len(files) - FILES_SHOWN:,} more"] if len(files) > FILES_SHOWN else []
        heading = f"Each worker gets a copy of the workspace, with {counted(len(files), 'file')}:"
        parts.append("\n".join([heading, *map(valid_text, files[:FILES_SHOWN]), *more]))
    return "\n\n".join(filter(None, parts))


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _texts(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "description": description}


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def tools(team: Team) -> list[ToolDefinition]:
    subtask = _object(
        ["id", "worker", "instruction"],
        id=_text("Short, and not used before in this job."),
        worker={"type": "string", "enum": list(team.spec.workers)},
        instruction=_text("All that the worker needs to know."),
        input={"description": "Data for the worker: any JSON value."},
        after=_texts("Ids, from any round, of the subtasks whose outputs this one needs."),
        criteria=_texts("What a good result must meet."),
        redo=_text("The id of an earlier subtask that this one replaces."),
        files=_texts("Copy only these paths for it. Its model is shown the images and PDFs."),
        reason=_text("Why this worker, in a few words."),
    )
    finish = _object(
        ["answer"],
        answer=_text("The answer for the user."),
        include=_texts(
            'Ids of subtasks whose outputs are appended word for word, or ["*"] for all.'
        ),
        success={"type": "boolean", "description": "False if the goal was not met."},
    )
    offered = {
        "delegate": (
            "Start a round of subtasks. Returns their results.",
            _object(["subtasks"], subtasks={"type": "array", "items": subtask}),
        ),
        "finish": ("End the job.", finish),
        "ask": (
            "Ask whoever set the goal. Returns their answer.",
            _object(["question"], question=_text("One clear question.")),
        ),
    }
    return [
        ToolDefinition(name=name, description=does, parameters_json_schema=schema, strict=False)
        for name, (does, schema) in offered.items()
    ]
