"""Writes the model's calls of `assign` and `map` out as the plans that they stand for."""

import itertools
from collections.abc import Mapping
from typing import Any

from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import InputError
from chordal_schemas.journal import Call
from chordal_schemas.records import Record
from chordal_schemas.team.spec import WorkerSpec
from chordal_schemas.validation import validated
from chordal_supervisor.history import History
from chordal_supervisor.items import mapping

TOOLS = ("assign", "map")


class _Assign(Record):
    worker: str


class _Field(Record):
    name: str
    type: str = "text"
    choices: list[str] | None = None

    @property
    def field(self) -> mapping.Field:
        has_choices = self.choices and (self.type == "text" or self.type not in mapping.TYPES)
        return self.name, self.choices or () if has_choices or self.type == "choice" else self.type


class _Map(Record):
    source: str
    instruction: str = ""
    fields: list[_Field | str]


def as_plans(
    calls: list[Call], history: History, workers: Mapping[str, WorkerSpec], files: Tree
) -> list[Call]:
    """Any other call stays as it is."""
    taken = {*history.by_id, *history.earlier.groups}

    def fresh(stem: str) -> str:
        names = (f"{stem}{n if n > 1 else ''}" for n in itertools.count(1))
        taken.add(name := next(each for each in names if each not in taken))
        return name

    def subtask(call: Call) -> dict[str, Any]:
        if call.tool == "assign":
            worker = validated(_Assign, call.arguments).worker
            own = {"id": fresh("goal"), "worker": worker, "instruction": "$goal"}
            return own if history.job.submission.input is None else own | {"input": "$input"}
        if (reader := mapping.reader_among(workers)) is None:
            raise InputError("This team has no worker for `map`. Call delegate.")
        said = validated(_Map, call.arguments)
        fields = [mapping.field(e) if isinstance(e, str) else e.field for e in said.fields]
        name, instruction = fresh(mapping.GROUP), said.instruction or "$goal"
        return mapping.subtask(name, reader, instruction, said.source, fields, files)

    return [
        Call(tool="delegate", arguments={"subtasks": [subtask(each)]})
        if each.tool in TOOLS and each.arguments is not None
        else each
        for each in calls
    ]
