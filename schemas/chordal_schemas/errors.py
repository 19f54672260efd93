"""The errors that callers see. Each says what went wrong, where, and what to do."""

from dataclasses import dataclass, field
from typing import Any, Literal

Action = Literal[
    "apply_partial",
    "branch_partial",
    "budget",
    "cancel",
    "delete",
    "export",
    "follow",
    "index",
    "init",
    "list_jobs",
    "list_requests",
    "name_team",
    "resume",
]


@dataclass(frozen=True)
class Remedy:
    """What the user can do next. Each face words it in its own terms, such as a command."""

    action: Action
    job: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    scope: str | None = None


class ChordalError(Exception):
    """The base of every error that Chordal raises on purpose."""

    code = "error"
    exit_status = 2

    def __init__(self, message: str = "", remedy: Remedy | None = None) -> None:
        super().__init__(message)
        self.message = message
        """Without the remedy, which a face adds."""
        self.remedy = remedy


class InputError(ChordalError):
    """A team, plan, input or argument is wrong. Nothing was changed."""

    code = "bad_input"


class NotFoundError(InputError):
    """No job or request, or more than one, matches an id."""

    code = "not_found"


class IdTakenError(InputError):
    """The id belongs to a job that was asked to do something else."""

    code = "id_taken"


class TooLargeError(InputError):
    """Something is past a limit on size."""

    code = "too_large"


class NoTokenError(ChordalError):
    """A request to the server has no token, or one that is not valid."""

    code = "no_token"


class ForbiddenError(ChordalError):
    """The token's role does not allow this."""

    code = "forbidden"


class TooManyError(ChordalError):
    """A `user` token is at its limit of requests, or of unfinished jobs."""

    code = "too_many"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StateError(ChordalError):
    """The job or request is not in a state that allows this."""

    code = "wrong_state"


class DamagedError(StateError):
    """Some of what a job stored is lost. The job can only be listed and deleted."""

    code = "damaged"


class LostObjectError(DamagedError):
    """A job's file, or its copy in the store, is missing or altered."""


class SetupError(ChordalError):
    """This machine lacks a program, a model or a key, or could not start one."""

    code = "setup"


class FormatError(ChordalError):
    """Redis holds data written by a newer Chordal."""

    code = "newer_format"


class OldFormatError(FormatError):
    """Redis holds data of an older Chordal, which has to be migrated first."""

    code = "older_format"


class RedisUnavailableError(ChordalError):
    """Redis is out of reach."""

    code = "redis_unavailable"
    exit_status = 5


class RedisFullError(RedisUnavailableError):
    """Redis has no memory for another job."""

    code = "redis_full"


class StoreUnavailableError(ChordalError):
    """The object store is out of reach."""

    code = "store_unavailable"
    exit_status = 5


class OtherStoreError(StoreUnavailableError):
    """This process has another object store than its cluster."""

    code = "other_store"
    exit_status = 2


class CodeFailed(Exception):
    """Team code raised, or its process failed. The message is fit to show."""

    value: dict[str, Any] | None = None
    """See `Result.value`."""


class StepError(Exception):
    """A step has no value: a person or a hook refused it, or its own error cannot be raised."""


class Unreadable(Exception):
    """The message is the reason to skip a file."""


class KnownFailure(CodeFailed):
    """The call may be made again. After any other `CodeFailed`, nobody knows what it did."""


class NoEffectError(Exception):
    """Raise it from a tool or a function worker to promise that nothing happened."""
