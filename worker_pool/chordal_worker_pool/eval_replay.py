"""Keeps an eval from running effects. A case's recorded results stand in for them."""

from collections.abc import Callable
from typing import Any

from chordal_cluster.store.claims import Claim
from chordal_schemas.errors import CodeFailed, KnownFailure
from chordal_schemas.events import NothingToReplay
from chordal_schemas.submission import PastCall
from chordal_schemas.text import as_text, clip
from chordal_worker_pool.failures import SubtaskFailed


async def stand_in(
    claim: Claim,
    name: str,
    arguments: dict[str, Any] | None,
    is_same: Callable[[PastCall], bool],
    is_effect: bool,
    times_made: int,
) -> PastCall | None:
    """Null if the call is to run for real."""
    how = claim.settings.eval
    if how is None or how.live:
        return None
    if same := [each for each in how.replay if is_same(each)]:
        return same[min(times_made, len(same) - 1)]
    if not is_effect:
        return None
    text = (
        f"{name} was not run: it may have side effects, and the case has no result to replay. "
        "To run it for real, give the eval --live. If it only looks things up, give it "
        f"`repeatable: true` in the team file. Its arguments: {clip(as_text(arguments), 500)}"
    )
    await claim.journal.record(event=NothingToReplay(error=text))
    raise SubtaskFailed(text, fatal=True)


def result_of(past: PastCall) -> Any:
    if past.error is not None:
        raise (CodeFailed if past.unknown else KnownFailure)(past.error)
    return past.result
