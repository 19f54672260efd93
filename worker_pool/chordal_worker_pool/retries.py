"""After a failed attempt: tries the subtask again with backoff, or fails it."""

import logging
import random

from chordal_cluster import secrets
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.runtime.isolation.team_function import CrashesAlone
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.subtasks import fail_subtask, retry_subtask
from chordal_schemas.errors import CodeFailed, InputError, SetupError
from chordal_schemas.team.spec import WorkerSpec
from chordal_worker_pool.failures import AttemptFailed, SubtaskFailed

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0
log = logging.getLogger("chordal")
FAILURES = AttemptFailed, CodeFailed, InputError, SubtaskFailed, SetupError, ModelFailure


async def retry_or_fail(claim: Claim, spec: WorkerSpec, error: Exception) -> None:
    lease, text = claim.lease, secrets.hide_in_error(str(error))
    match error:
        case SubtaskFailed(fatal=fatal, resumable=resumable, reason=reason, higher_limits=higher):
            await fail_subtask(lease, text, fatal, resumable, error.edits, None, reason, higher)
        case SetupError():
            await fail_subtask(lease, text, fatal=True, resumable=True)
        case ModelFailure():
            resumable = error.kind not in ("too_long", "refused", "filtered")
            await fail_subtask(lease, text, error.fatal, resumable)
        case _:
            log.info("Attempt %d failed.", claim.journal.attempt)
            if not isinstance(error, CrashesAlone) and claim.work.tries_used < spec.tries:
                await retry_subtask(lease, text, backoff(claim.work.tries_used))
            public = error.public if isinstance(error, AttemptFailed) else None
            await fail_subtask(lease, text, public_error=public)


def backoff(tries_used: int) -> float:
    longest = min(FIRST_BACKOFF * 2.0 ** min(tries_used - 1, 20), LONGEST_BACKOFF)
    return longest * random.uniform(0.5, 1)
