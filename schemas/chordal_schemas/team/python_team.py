"""A team that is written in Python. It becomes the data of a team file, and is checked as such."""

import functools
import inspect
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Unpack

from chordal_schemas.team.fields import TeamFields, WorkerFields
from chordal_schemas.team.spec import NAME_CODE

Worker = WorkerFields
OPAQUE = ("output", "plans", "schedules", "models")
"""Their keys are a user's own, whatever they are called."""


class Team:
    """Write `team = chordal.Team(...)` in team.py. It has the fields of a team file.

    Where a file names a function, a type, a tool, an agent or a team, it also takes the object.
    """

    def __init__(self, **fields: Unpack[TeamFields]) -> None:
        self.fields = fields
        caller = inspect.currentframe()
        self._file = caller and caller.f_back and caller.f_back.f_globals.get("__file__")

    def __fspath__(self) -> str:
        """So that it goes wherever the path of a team does."""
        return str(self._file or "team.py")

    def as_data(self, file: str) -> dict[str, Any]:
        """With a reference such as `team.py#1:refund` for each object: the first of that name."""
        return dict(_Named(file).data(self.fields))

    def part(self, file: str, number: int, name: str) -> Any:
        """The object behind such a reference. For a sub-team, that is its data."""
        (named := _Named(file)).data(self.fields)
        return named.objects[name][number - 1]


class _Named:
    def __init__(self, file: str) -> None:
        self._file = file
        self.objects: defaultdict[str, list[Any]] = defaultdict(list)

    def data(self, value: Any, field: str = "", is_opaque: bool = False) -> Any:
        if isinstance(value, Team):
            return self._reference(value.fields.get("name") or "team", self.data(value.fields))
        if isinstance(value, Mapping):
            is_opaque |= field in OPAQUE
            is_team = not (field or is_opaque) or field == "team"
            return {
                "import" if is_team and name == "imports" else name: (
                    self._worker(name, each)
                    if field == "workers" and not is_opaque
                    else self.data(each, name, is_opaque)
                )
                for name, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.data(each, field, is_opaque) for each in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if is_opaque or field not in NAME_CODE or isinstance(value, str | int | float | None):
            return value
        return self._reference(_name_of(value), value)

    def _worker(self, name: str, fields: Any) -> Any:
        """An agent goes by its worker's name. Pydantic AI changes its own as it first runs."""
        agent = fields.get("agent") if isinstance(fields, Mapping) else None
        if not isinstance(agent, str | None):
            fields = {**fields, "agent": self._reference(str(name), agent)}
        return self.data(fields, "worker")

    def _reference(self, name: str, value: Any) -> str:
        same = self.objects[name := re.sub(r"\W", "_", name)]
        if not any(each is value for each in same):
            same.append(value)
        return f"{self._file}#{[each is value for each in same].index(True) + 1}:{name}"


def _name_of(value: Any) -> str:
    if isinstance(value, functools.partial):
        return _name_of(value.func)
    names = (getattr(value, each, None) for each in ("__name__", "name"))
    return next((each for each in names if isinstance(each, str)), type(value).__name__).strip("<>")
