"""The arguments that a person is shown, and how a call is held to them if its tool changes."""

from typing import Any

from chordal_schemas.errors import InputError
from chordal_worker_pool.tools.python import Tool, parameters_of

Arguments = dict[str, Any]


def with_defaults(tool: Tool, given: Arguments) -> Arguments:
    """What the model gave, and the default of all that it left out. May raise `InputError`."""
    return dict(_filled(given, tool.completed(given)))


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
        if (arguments.keys() - given.keys()) <= parameters_of(tool):
            return dict(arguments) if with_defaults(tool, arguments) == shown else None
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
