"""Reads the signature of any callable: a function, a method, a partial, a class or an instance."""

import asyncio
import contextlib
import functools
import inspect
import json
import sys
import types
import typing
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any

from pydantic import TypeAdapter

HIDDEN = ("context", "idempotency_key")
"""Parameters of a tool that Chordal fills in, and a model never sees."""
STANDARD_MODULES = {"builtins", "collections.abc", "datetime", "decimal", "pathlib", "uuid"}
_adapter = functools.cache(TypeAdapter)
main_task: ContextVar[asyncio.Task[Any] | None] = ContextVar("main_task", default=None)
"""That of the async function which Chordal has called."""


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Without those that a partial has fixed, which may be secret and are not a model's to set."""
    inner = inspect.unwrap(function)
    fixed = inner.keywords if isinstance(inner, functools.partial) else {}
    found = inspect.signature(function).parameters
    return {name: each for name, each in found.items() if name not in fixed}


def signature(function: Callable[..., Any], without: Collection[str] = ()) -> inspect.Signature:
    """With annotations evaluated. Those that are left out may name types that were not imported."""
    origin = _origin(function)
    scope = getattr(origin, "__globals__", None) or vars(sys.modules.get(origin.__module__, sys))
    shown = [each for name, each in parameters(function).items() if name not in without]
    written = {each.name: each.annotation for each in shown if each.annotation is not each.empty}
    holder = types.SimpleNamespace(__annotations__=written)
    hints = typing.get_type_hints(holder, scope, include_extras=True)
    return inspect.Signature([p.replace(annotation=hints.get(p.name, p.empty)) for p in shown])


def return_type(function: Callable[..., Any]) -> Any:
    """Null if it has no annotation that can be evaluated."""
    with contextlib.suppress(Exception):
        origin = _origin(function)
        return origin if inspect.isclass(origin) else typing.get_type_hints(origin).get("return")
    return None


def as_type(kind: Any, data: Any) -> Any:
    """JSON data as an instance of `kind`, if it is of that type. An annotation need not be true."""
    with contextlib.suppress(Exception):
        return (
            data if kind is None else _adapter(kind).validate_json(json.dumps(data), by_name=True)
        )
    return data


def is_of_team(kind: type) -> bool:
    """Whether a class is the team's own, and not Python's, a library's or Chordal's."""
    module = kind.__module__
    file = getattr(sys.modules.get(module), "__file__", None) or "site-packages"
    top = module.partition(".")[0]
    is_theirs = top in sys.stdlib_module_names or top.partition("_")[0] == "chordal"
    return not (is_theirs or "site-packages" in file or "dist-packages" in file)


def may_run_team_code(parameter: inspect.Parameter) -> bool:
    """When its argument is validated, or its default is made, as by Pydantic's `Field`."""
    return not (_is_standard(parameter.annotation) and _is_standard(type(parameter.default)))


def _is_standard(annotation: Any) -> bool:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        inner = tuple(map(type, inner))
    elif origin not in (typing.Union, types.UnionType):
        kind = origin or annotation
        is_open = any(kind is each for each in (Any, ..., inspect.Parameter.empty))
        if not (is_open or (isinstance(kind, type) and kind.__module__ in STANDARD_MODULES)):
            return False
    return all(map(_is_standard, inner))


def stand_in(
    body: Callable[..., Any], shown: Collection[inspect.Parameter], doc: str | None = None
) -> Callable[..., Any]:
    """A plain function with these parameters, which is all that pydantic can read."""

    def function(*args: Any, **kwargs: Any) -> Any:
        return body(*args, **kwargs)

    function.__doc__ = doc
    function.__signature__ = inspect.Signature(list(shown))  # type: ignore[attr-defined]
    function.__annotations__ = {p.name: p.annotation for p in shown if p.annotation is not p.empty}
    return function


def docstring(function: Callable[..., Any]) -> str | None:
    own = getattr(function, "__dict__", {}).get("__doc__")
    inner = function.func if isinstance(function, functools.partial) else function
    return own or _origin(function).__doc__ or inner.__doc__


def is_async(result: object) -> bool:
    return inspect.isawaitable(result) or inspect.isasyncgen(result)


async def as_main_task(result: Any) -> Any:
    main_task.set(asyncio.current_task())
    return await awaited(result)


async def awaited(result: Any) -> Any:
    return [each async for each in result] if inspect.isasyncgen(result) else await result


def _origin(function: Any) -> Any:
    """The function or class in which its annotations were written."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _origin(function.func)
    if inspect.isroutine(function) or inspect.isclass(function):
        return function
    return inspect.unwrap(type(function).__call__)
