"""The errors that callers see. Each says what went wrong, where, and what to do."""


class ChordalError(Exception):
    """The base of every error that Chordal raises on purpose."""

    exit_status = 2


class InputError(ChordalError):
    """A team, plan, input or argument is wrong. Nothing was changed."""


class NotFoundError(InputError):
    """No job or request, or more than one, matches an id."""


class StateError(ChordalError):
    """The job or request is not in a state that allows this."""


class DamagedError(StateError):
    """Redis has lost some of a job's keys. The job can only be listed and deleted."""


class SetupError(ChordalError):
    """This machine lacks a program, a model or a key, or could not start one."""


class FormatError(ChordalError):
    """Redis holds data written by a newer Chordal."""


class RedisUnavailableError(ChordalError):
    """Redis is out of reach."""

    exit_status = 5


class RedisFullError(RedisUnavailableError):
    """Redis has no memory for another job."""
