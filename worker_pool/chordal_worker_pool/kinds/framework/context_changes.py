"""Records what a tool changes in its agent's context, and changes it again in place of the tool."""

import contextlib
import dataclasses
import enum
import functools
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from chordal_cluster.team import callables
from chordal_worker_pool.durable.client import Client
from chordal_worker_pool.durable.messages import Keep
from chordal_worker_pool.kinds.framework import stored_values

KEY = "context"
DEEPEST = 4
DATA = BaseModel, enum.Enum, dict, list, set, tuple, str, int
Path = tuple[str, ...]
"""The names that lead to a field."""


class ContextChanges:
    def __init__(self, client: Client, scope: str, kept: list[Any]) -> None:
        self._client, self._scope = client, scope
        self._by_step = {e["step"]: (at, e[KEY]) for at, e in enumerate(kept) if KEY in e}
        self._restored: dict[tuple[int, Path], int] = {}
        """By field, the place of its latest change. Parallel tools replay in any order."""

    @contextlib.contextmanager
    def recorded(self, context: object, step: int) -> Iterator[None]:
        """Around a tool's own code. The changes are stored together, with its result."""
        self._by_step.pop(step, None)
        before = dict(_fields(context))
        try:
            yield
        finally:
            now = dict(_fields(context))
            changed = {p: _at(context, p) for p, each in now.items() if before.get(p) != each}
            values = {path: [each] for path, each in changed.items() if stored_values.stored(each)}
            values |= {(name,): [] for name, *_ in before if name not in _own(context)}
            if values:
                data = {"step": step, KEY: stored_values.stored(values)}
                self._client.channel.send(Keep(self._scope, data, at_once=False))

    def restore(self, context: object, step: int) -> None:
        """Does nothing unless that step was taken in an earlier run."""
        if step not in self._by_step:
            return
        at, stored = self._by_step.pop(step)
        for path, value in stored_values.read(stored).items():
            if self._restored.get(field := (id(context), path), -1) <= at:
                self._restored[field] = at
                # Its owner may have been made around a library's object, and so be gone.
                with contextlib.suppress(KeyError, AttributeError):
                    _set(_at(context, path[:-1]), path[-1], *value)


def _own(owner: Any) -> dict[Any, Any]:
    if isinstance(owner, dict):
        return owner
    if isinstance(owner, BaseModel):
        return vars(owner) | (owner.__pydantic_private__ or {})
    slots = (name for kind in type(owner).__mro__ for name in vars(kind).get("__slots__", ()))
    held = {
        name: getattr(owner, name) for name in slots if name[:2] != "__" and hasattr(owner, name)
    }
    return held | getattr(owner, "__dict__", {})


def _at(context: object, path: Path) -> Any:
    return functools.reduce(lambda each, name: _own(each)[name], path, context)


def _set(owner: Any, name: str, *value: object) -> None:
    """With no value, it deletes the field."""
    if name in (private := getattr(owner, "__pydantic_private__", None) or {}):
        owner = private
    if not value:
        (owner if isinstance(owner, dict) else getattr(owner, "__dict__", {})).pop(name, None)
    elif isinstance(owner, dict):
        owner[name] = value[0]
    else:
        object.__setattr__(owner, name, value[0])


def _fields(context: object, above: Path = ()) -> Iterator[tuple[Path, str | int]]:
    """With what tells whether each has changed.

    An object of a plain class may be shared, as a service is. So it counts by its identity and its
    own fields, and is changed in place. A library's objects are left out.
    """
    for name, each in [*_own(context).items()]:
        is_own = callables.is_of_team(type(each))
        is_plain = is_own and not (isinstance(each, DATA) or dataclasses.is_dataclass(each))
        if not is_plain and (whole := stored_values.stored(each)):
            yield (*above, name), whole
        elif is_own or isinstance(each, dict):
            yield (*above, name), id(each)
            if len(above) < DEEPEST:
                yield from _fields(each, (*above, name))
