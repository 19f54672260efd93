"""Decides when a notice that failed is tried again, as Standard Webhooks advises."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from chordal_cluster.store.notices import Failure
from chordal_schemas.errors import CodeFailed

RETRIES = 18
"""The waits double from a second, so together they last three days."""
LONGEST_RETRY_AFTER = 86_400
LONGEST_OWN_QUIET = 60
"""One notice that always overloads the receiver must not hold up the others for hours."""
OVERLOADED = (429, 502, 503, 504)
GONE = 410


class Refused(CodeFailed):
    """A webhook's receiver answered, but not with success."""

    def __init__(self, status: int, retry_after: str = "") -> None:
        super().__init__(f"The receiver answered with status {status}.")
        self.status = status
        self.retry_after = min(max(_seconds(retry_after.strip()), 0), LONGEST_RETRY_AFTER)


def _seconds(retry_after: str) -> float:
    """The header has a number of seconds, or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def wants_no_more(error: Exception) -> bool:
    """For now, or for good."""
    return isinstance(error, Refused) and error.status in (*OVERLOADED, GONE)


def decide(error: Exception, text: str, earlier_failures: int) -> Failure:
    status, asked = (error.status, error.retry_after) if isinstance(error, Refused) else (None, 0)
    if status == GONE:
        return Failure(f"{text} Nothing more is sent to it until its URL changes.", None, 0, True)
    backoff = 2 ** min(earlier_failures, RETRIES)
    quiet = (asked or min(backoff, LONGEST_OWN_QUIET)) if status in OVERLOADED else 0
    if earlier_failures >= RETRIES:
        return Failure(f"{text} It was tried {earlier_failures + 1} times.", None, quiet)
    return Failure(text, max(backoff, asked) * random.uniform(1, 1.2), quiet)


def combined(outcomes: Sequence[Failure | None]) -> Failure | None:
    """Of a notice's receivers. It is tried again as soon as one of them should be."""
    if not (failures := [each for each in outcomes if each]):
        return None
    return Failure(
        " ".join(dict.fromkeys(each.error for each in failures)),
        min((each.retry_seconds for each in failures if each.retry_seconds), default=None),
        max(each.quiet_seconds for each in failures),
        any(each.is_gone for each in failures),
    )
