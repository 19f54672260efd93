"""Records what a tool changes in its agent's context, and changes it again in place of the tool."""

import contextlib
import copy
import typing
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from chordal_cluster.team import callables
from chordal_worker_pool.durable.client import Client
from chordal_worker_pool.durable.messages import Keep

KEY = "context"


class ContextChanges:
    def __init__(self, client: Client, scope: str, kept: list[Any]) -> None:
        self._client, self._scope = client, scope
        self._by_step: dict[int, tuple[int, dict[str, list[Any]]]] = {
            each["step"]: (at, each[KEY]) for at, each in enumerate(kept) if KEY in each
        }
        self._restored: dict[tuple[int, str], int] = {}
        """By field, the place of its latest change. Parallel tools replay in any order."""

    @contextlib.contextmanager
    def recorded(self, context: object, step: int) -> Iterator[None]:
        """Around a tool's own code. The changes are stored with its result."""
        self._by_step.pop(step, None)
        before = _fields(context)
        try:
            yield
        finally:
            now = _fields(context)
            changed = {name: [each] for name, each in now.items() if before.get(name, now) != each}
            gone = before.keys() - _own(context).keys()
            if changes := changed | {name: [] for name in gone}:
                data = {"step": step, KEY: changes}
                self._client.channel.send(Keep(self._scope, data, at_once=False))

    def restore(self, context: object, step: int) -> None:
        """Does nothing unless that step was taken in an earlier run."""
        if step not in self._by_step:
            return
        at, changes = self._by_step.pop(step)
        for name, value in changes.items():
            if self._restored.get((id(context), name), -1) > at:
                continue
            self._restored[id(context), name] = at
            if value:
                _own(context)[name] = callables.as_type(
                    _type_of(context, name), copy.deepcopy(*value)
                )
            else:
                _own(context).pop(name, None)


def _own(context: Any) -> Any:
    return context if isinstance(context, dict) else getattr(context, "__dict__", {})


def _fields(context: object) -> dict[str, Any]:
    """As JSON. A field such as a client has none."""
    found: dict[str, Any] = {}
    for name, each in [*_own(context).items()]:
        with contextlib.suppress(ValueError):
            found |= (
                {}
                if isinstance(each, Iterator)
                else {name: to_jsonable_python(each, by_alias=True)}
            )
    return found


def _type_of(context: object, name: str) -> Any:
    with contextlib.suppress(Exception):
        return typing.get_type_hints(type(context)).get(name)
    return None
