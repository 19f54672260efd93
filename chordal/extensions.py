"""What every supervisor and worker process is given beside its team's own hooks."""

from chordal.evals.extension import Evals
from chordal.monitoring.spans import Spans
from chordal_cluster.steps.actor import Extension


def built_in(*others: Extension) -> list[Extension]:
    """`others` come before evals, so that an eval runs a test's fakes."""
    return [Spans(), *others, Evals()]
