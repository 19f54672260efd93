"""Records what a tool changes in its agent's context, and changes it again in place of the tool."""

import contextlib
import copy
import functools
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from chordal_cluster.team import callables
from chordal_worker_pool.durable.client import Client
from chordal_worker_pool.durable.messages import Keep
from chordal_worker_pool.kinds.framework import stored_values

KEY = "context"
DEEPEST = 4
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
        """Around a tool's own code. The changes are stored with its result."""
        self._by_step.pop(step, None)
        before = dict(_fields(context))
        try:
            yield
        finally:
            now = dict(_fields(context))
            changes: list[list[Any]] = [
                [path, each, stored_values.stored(_at(context, path))]
                for path, each in now.items()
                if before.get(path, now) != each
            ]
            changes += [[(name,)] for name, *_ in before if name not in _own(context)]
            if changes:
                data = {"step": step, KEY: changes}
                self._client.channel.send(Keep(self._scope, data, at_once=False))

    def restore(self, context: object, step: int) -> None:
        """Does nothing unless that step was taken in an earlier run."""
        if step not in self._by_step:
            return
        at, changes = self._by_step.pop(step)
        for (*above, name), *value in changes:
            if self._restored.get(field := (id(context), (*above, name)), -1) > at:
                continue
            self._restored[field] = at
            owner = _at(context, above)
            match value:
                case []:
                    _own(owner).pop(name, None)
                case [data, None]:
                    _own(owner)[name] = callables.as_type(
                        _type_of(owner, name), copy.deepcopy(data)
                    )
                case [_, exact]:
                    _own(owner)[name] = stored_values.read(exact)


def _at(context: object, path: Iterable[str]) -> Any:
    return functools.reduce(lambda each, name: _own(each)[name], path, context)


def _own(context: Any) -> Any:
    return context if isinstance(context, dict) else getattr(context, "__dict__", {})


def _fields(context: object, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each as JSON. One that is no data counts by its own fields, unless it is a library's."""
    for name, each in [*_own(context).items()]:
        try:
            if not isinstance(each, Iterator):
                yield (*above, name), to_jsonable_python(each, by_alias=True)
        except ValueError:
            if len(above) < DEEPEST and (isinstance(each, dict) or callables.is_of_team(each)):
                yield from _fields(each, (*above, name))


def _type_of(owner: object, name: str) -> Any:
    with contextlib.suppress(Exception):
        if kind := typing.get_type_hints(type(owner)).get(name):
            return kind
    now = _own(owner).get(name)
    return None if isinstance(now, dict | list | str | int | float | None) else type(now)
