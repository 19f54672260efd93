"""What each specialty used. A sub-team's use is put down to its own specialties."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from chordal.views.job_tree import JobTree
from chordal.views.timeline import Timeline
from chordal_schemas.job import Job, Usage
from chordal_schemas.team.spec import SUPERVISOR


@dataclass
class Cost:
    """Calls that were lost in flight count at their worst case, as they do for the limits."""

    subtasks: int = 0
    seconds: float = 0
    calls: int = 0
    unpriced: int = 0
    tokens: int = 0
    usd: float = 0

    def add(self, usage: Usage, sign: int = 1) -> "Cost":
        self.calls += sign * (usage.requests + usage.lost_requests)
        self.unpriced += sign * usage.unpriced_requests
        self.tokens += sign * int(usage.charged["tokens"])
        self.usd = round(self.usd + sign * usage.charged["usd"], 9)
        return self


def by_queue(job_tree: JobTree, timeline: Timeline) -> dict[str, Cost]:
    """Dearest first."""
    costs: dict[str, Cost] = defaultdict(Cost)
    for part in job_tree.top.tree():
        # The supervisor used whatever the job did and no subtask did.
        supervisor = costs[f"{part.job.team}.{SUPERVISOR}"].add(part.job.usage)
        for subtask in part.subtasks:
            supervisor.add(subtask.shown.usage, -1)
            cost = costs[subtask.queue].add(subtask.shown.usage)
            if subtask.child:  # What remains was used by its sub-team's earlier jobs.
                cost.add(subtask.child.job.usage, -1)
            else:
                cost.subtasks += 1
    for row in timeline.rows:
        for bar in row.bars:
            if bar.subtask and not bar.subtask.child:
                costs[bar.subtask.queue].seconds += bar.seconds
    return _dearest_first(costs)


def by_worker(job: Job, workers: Mapping[str, Cost]) -> dict[str, Cost]:
    """The same, from what each of the job's own workers used."""
    own = Cost().add(job.usage)
    for each in workers.values():
        own.calls, own.unpriced = own.calls - each.calls, own.unpriced - each.unpriced
        own.tokens, own.usd = own.tokens - each.tokens, round(own.usd - each.usd, 9)
    return _dearest_first({f"{job.team}.{n}": c for n, c in {SUPERVISOR: own, **workers}.items()})


def _dearest_first(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    used = [(queue, cost) for queue, cost in costs.items() if cost.subtasks or cost.calls > 0]
    return dict(sorted(used, key=lambda each: (-each[1].usd, -each[1].tokens, -each[1].seconds)))
