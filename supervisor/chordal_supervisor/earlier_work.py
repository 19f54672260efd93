"""What a supervisor is told of the other jobs of its family."""

from chordal_cluster.store import threads
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.rows import StoredJob
from chordal_schemas import effects


async def account(claim: Claim, job: StoredJob) -> str:
    """Effects go by tool and outcome: their arguments and results are not the supervisor's."""
    outcomes = effects.outcomes(job.family_tally)
    told = f"Side effects of earlier work: {outcomes}" if outcomes else ""
    return "\n\n".join(filter(None, [await threads.account(claim), told]))
