"""The arguments that a person is shown, and how a call is held to them if its tool changes."""

import contextlib
from decimal import Decimal
from typing import Any

from chordal_cluster.steps.tools import Arguments, Tool
from chordal_schemas.errors import InputError


def validated(tool: Tool, given: Arguments) -> Arguments | None:
    """The values that the tool gets, as JSON. Null if JSON loses some of them, as of a secret."""
    complete = tool.completed(given)
    try:
        return complete if tool.checked(complete) == tool.checked(given) else None
    except Exception:  # Its types decide what they accept, and what equals them.
        return None


def to_show(tool: Tool, given: Arguments, values: Arguments | None) -> Arguments:
    """`values` are the `validated` ones. May raise `InputError`."""
    shown = _filled(given, tool.completed(given)) if values is None else _spelled(values, given)
    return dict(shown)


def with_defaults(tool: Tool, given: Arguments) -> Arguments:
    return to_show(tool, given, validated(tool, given))


def _spelled(value: Any, given: Any) -> Any:
    """A number stays as it was given, rather than becoming 47.0 or "47"."""
    if isinstance(value, dict) and isinstance(given, dict):
        return {name: _spelled(each, given.get(name)) for name, each in value.items()}
    if isinstance(value, list) and isinstance(given, list) and len(value) == len(given):
        return list(map(_spelled, value, given))
    if type(given) in (int, float) and type(value) in (int, float, str):
        with contextlib.suppress(ArithmeticError):
            return given if Decimal(str(given)) == Decimal(str(value)) else value
    return value


def says_no_more(shown: Any, typed: Any) -> bool:
    """Whether a person who typed this has seen all of `shown`. What they leave out is null."""
    if isinstance(shown, dict) and isinstance(typed, dict):
        return all(says_no_more(shown.get(name), typed.get(name)) for name in {*shown, *typed})
    if isinstance(shown, list) and isinstance(typed, list) and len(shown) == len(typed):
        return all(map(says_no_more, shown, typed))
    return bool(shown == typed)


def _filled(given: Any, complete: Any) -> Any:
    if isinstance(given, dict) and isinstance(complete, dict):
        return complete | {name: _filled(each, complete.get(name)) for name, each in given.items()}
    if isinstance(given, list) and isinstance(complete, list) and len(given) == len(complete):
        return list(map(_filled, given, complete))
    return given


def as_shown(tool: Tool, given: Arguments | None, shown: Arguments) -> Arguments | None:
    """The arguments that make `tool` do just what was shown, or null if none would."""
    try:
        if given is None:
            tool.checked(shown)
            return shown
        arguments = _pinned(given, with_defaults(tool, given), shown)
        if (arguments.keys() - given.keys()) <= tool.parameters.keys():
            spellings = with_defaults(tool, arguments), to_show(tool, arguments, None)
            return dict(arguments) if shown in spellings else None
    except InputError:
        pass
    return None


def _pinned(given: Any, now: Any, shown: Any) -> Any:
    """`given`, with each default that has changed set to what was shown.

    The others are left to the tool, since a default need not be a value that it would accept.
    """
    if now == shown:
        return given
    if all(isinstance(each, dict) for each in (given, now, shown)):
        return {
            name: _pinned(given[name], now.get(name), each) if name in given else each
            for name, each in shown.items()
            if name in given or name not in now or now[name] != each
        }
    if all(isinstance(each, list) and len(each) == len(shown) for each in (shown, given, now)):
        return list(map(_pinned, given, now, shown))
    return shown
