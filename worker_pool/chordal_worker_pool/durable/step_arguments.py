"""What a function's step is run with, as data. It tells the step from another of the same name."""

import contextlib
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import SecretBytes, SecretStr

from chordal_cluster.store.rows import dumps
from chordal_cluster.team import callables
from chordal_schemas import size_limits
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import InputError

KEY = "idempotency_key"
SECRET_NAME = re.compile(r"(?i)(token|password|secret|_key)$")
ID_NAME = re.compile(r"(?i)(^|_)(id|number)$")


def takes_key(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether Chordal must give it one. Raises `TypeError` if it cannot take those arguments."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some of Python's own functions have none.
        return False
    given = [*signature.bind_partial(*args, **kwargs).arguments, *getattr(function, "keywords", ())]
    keyed = KEY in signature.parameters and KEY not in given
    signature.bind(*args, **kwargs, **({KEY: ""} if keyed else {}))
    return keyed


def of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """With what the function brings along: a partial's arguments, its closure, or its object."""
    if isinstance(function, functools.partial):
        return of(function.func, (*function.args, *args), function.keywords | kwargs)
    try:
        given = dict(inspect.signature(function).bind_partial(*args, **kwargs).arguments)
    except ValueError:
        given = ({"args": args} if args else {}) | kwargs
    brought = {n: each for n, each in _brought(function).items() if not SECRET_NAME.search(n)}
    data = {name: _as_data(each) for name, each in brought.items() if name not in given}
    return _as_data(given) | {name: each for name, each in data.items() if not _is_opaque(each)}


def _brought(function: Any) -> dict[str, Any]:
    if not inspect.isfunction(function := inspect.unwrap(function)):
        owner = getattr(function, "__self__", function)
        return {"self": _object(owner)} if callables.is_of_team(type(owner)) else {}
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    if "<" in function.__qualname__:  # As in `lambda order=order: pay(order)`.
        parameters = inspect.signature(function).parameters.values()
        found |= {
            p.name: p.default for p in parameters if p.default is not p.empty and p.name != KEY
        }
    return found


def _is_opaque(data: Any) -> bool:
    return isinstance(data, str) and bool(re.fullmatch(r"<\w+>", data))


def _as_data(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _as_data(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_data, value)]
    if isinstance(value, set | frozenset):
        return sorted(map(_as_data, value), key=dumps)
    if isinstance(value, bytes | bytearray):
        return f"<{len(value):,} bytes, {hashlib.sha256(value).hexdigest()[:16]}>"
    if isinstance(value, SecretStr | SecretBytes):
        return (
            f"<a secret, {hashlib.sha256(repr(value.get_secret_value()).encode()).hexdigest()[:6]}>"
        )
    if not isinstance(value, Iterator | Assignment):
        with contextlib.suppress(InputError):
            return size_limits.plain(value, "It", size_limits.ANSWER_BYTES)
    return _object(value)


def _object(value: Any) -> Any:
    """One of the team's own goes by its texts and ids. The rest of it may change as it is used."""
    own = getattr(value, "__dict__", {}) if callables.is_of_team(type(value)) else {}
    names = (name for name in own if not (name.startswith("_") or SECRET_NAME.search(name)))
    kept = [n for n in names if type(own[n]) is str or (ID_NAME.search(n) and type(own[n]) is int)]
    return {name: own[name] for name in kept} or f"<{type(value).__name__}>"
