"""A row of the audit log."""

from typing import Any, Literal

from chordal_schemas.job import Verdict
from chordal_schemas.records import Record, Time

Change = Literal[
    "token_created",
    "token_revoked",
    "token_expired",
    "budget_set",
    "job_deleted",
    "scope_erased",
    "backup_restored",
]
Action = Literal[Verdict, Change]


class AuditEntry(Record):
    at: Time
    by: str | None = None
    """Null where time alone decided, or where the name went with an erased scope."""
    action: str
    """One of `Action`."""
    job: str | None = None
    request: str | None = None
    scope: str | None = None
    worker: str | None = None
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """As they ran. If nothing has run: as they were shown, with any correction."""
    original_arguments: dict[str, Any] | None = None
    """As they were shown, if that differs."""
    ran_at: Time | None = None
    """When the approved call, or the worker's run, began."""
    reason: str | None = None
    token: dict[str, Any] | None = None
    """Its `name`, `role`, `groups` and `expires_at`."""
    budget: dict[str, Any] | None = None
    """What was set."""
