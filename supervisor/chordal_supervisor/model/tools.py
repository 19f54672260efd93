"""The tools that the supervisor's model is offered."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai.tools import ToolDefinition

from chordal_cluster.team.loaded_team import Team
from chordal_schemas import json_schemas
from chordal_schemas.text import listed
from chordal_supervisor import team_functions
from chordal_supervisor.items import mapping, sources
from chordal_supervisor.model.prompts import Abilities

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PACK_ADVICE = f"{sources.MOST_IN_PACK} short rows, or {sources.PACK_CHARACTERS:,} characters"


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _texts(description: str) -> dict[str, Any]:
    return {"type": "array", "items": TEXT, "description": description}


def _flag(description: str) -> dict[str, Any]:
    return {"type": "boolean", "description": description}


def _object(required: list[str], /, **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def tool(name: str, does: str, required: list[str], /, **properties: Any) -> ToolDefinition:
    schema = _object(required, **properties)
    return ToolDefinition(name=name, description=does, parameters_json_schema=schema, strict=False)


def offered(team: Team, can: Abilities) -> list[ToolDefinition]:
    subtasks = {"type": "array", "items": _subtask(team, can)}
    does = "Start subtasks. A worker sees only its instruction and its `after`'s results."
    does += " `$goal` in an instruction stands for the goal." * can.can_redo
    found = [
        tool("delegate", does, ["subtasks"], subtasks=subtasks),
        _finish(team, can),
        tool("ask", "Ask what only the user can know.", ["question"], question=TEXT),
    ]
    if can.assignees:
        does = "Give the whole goal to one worker."
        worker = {"type": "string", "enum": list(can.assignees)}
        found.insert(0, tool("assign", does, ["worker"], worker=worker))
    found += [_map(can.sources)] if can.sources else []
    if can.is_wide:
        does = "Count, sort or join with SQLite. Each group is a table, and so is each table file."
        found.append(tool("query", does, ["sql"], sql=TEXT))
    place = dict.fromkeys(["offset", "limit", "column"], NUMBER)
    on_files = [
        tool("Read", "Read a file.", ["file_path"], file_path=TEXT, **place),
        tool("Glob", "List files, as with **/*.py.", ["pattern"], pattern=TEXT),
        tool("Grep", "Find lines by a regex.", ["pattern"], pattern=TEXT, path=TEXT, glob=TEXT),
    ]
    return found + on_files if can.has_files else found


def _subtask(team: Team, can: Abilities) -> dict[str, Any]:
    workers = team.spec.workers
    fields: dict[str, Any] = {
        "id": TEXT,
        "worker": {"type": "string", "enum": list(workers)},
        "instruction": TEXT,
        "after": _texts("Ids of other subtasks."),
        "criteria": {"type": "array", "items": TEXT},
    }
    if can.can_redo:
        edits = " That one's edits are dropped, unless it is in `after`." * can.has_files
        fields["redo"] = _text(f"The id of a poor result that it replaces.{edits}")
    if can.has_files:
        fields["files"] = _texts("Only these paths. Images and PDFs are shown.")
    if can.has_input or any(not each.calls_model for each in workers.values()):
        fields["input"] = {"description": "Any JSON."}
    makes_lists = any(each.output or not each.calls_model for each in workers.values())
    if can.has_files or can.has_input or makes_lists:
        of_files = "$rows/FILE, $files/GLOB, $chunks/GLOB (a few pages each), " * can.has_files
        fields["each"] = _text(
            f"Makes a group, one subtask an item, with the item as input: {of_files}$input/PATH, "
            "$results/ID/PATH of an earlier round, or the id of the stage before. `after`, "
            "`include` and `redo` then take its id for all items."
        )
        fields["despite_failures"] = _flag("Runs even if some of its `after` failed.")
    if can.is_wide:
        fields["output"] = {"type": "object", "description": "A JSON Schema for its result."}
        fields["columns"] = _texts("The only columns of a row that it sees.")
        advice = f"Items in one call, if it has no tools: {PACK_ADVICE}."
        fields["pack"] = NUMBER | {"description": advice}
        fields["reduce"] = _flag("Takes its `after` in parts, if they are too long.")
    return _object(["id", "worker", "instruction"], **fields)


def _finish(team: Team, can: Abilities) -> ToolDefinition:
    wanted = team_functions.output(team)
    answer, shared = json_schemas.embedded((wanted and wanted.schema) or TEXT)
    fields = {"answer": answer, "success": _flag("False to give up.")}
    if can.can_redo:
        fields["include"] = _texts('Ids of long outputs to append unchanged, or ["*"].')
    fields |= {"tables": _texts("Groups to give the user as CSV files.")} if can.is_wide else {}
    does = (
        "Answer the user." + " Judge a result by what really ran, not by its claims." * can.can_redo
    )
    made = tool("finish", does, ["answer"], **fields)
    made.parameters_json_schema |= shared
    return made


def _map(examples: Sequence[str]) -> ToolDefinition:
    field = _object(
        ["name", "type"],
        name=TEXT,
        type=_text("For dates that are written day first, dmy. For month first, mdy.")
        | {"enum": [*mapping.TYPES, "choice"]},
        choices=_texts("For a choice, every value that it may have."),
    )
    new = "The new columns to fill in. Leave out those that the source has, such as its id."
    return tool(
        "map",
        "Have each row of a table, or each document, read by itself. Gives a table of the results.",
        ["source", "instruction", "fields"],
        source=_text(f"A file or a pattern, such as: {listed(examples)}"),
        instruction=_text("What to find out from one item. Its reader does not see the goal."),
        fields={"type": "array", "items": field, "description": new},
    )
