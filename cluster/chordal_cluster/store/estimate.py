"""Works out from a job's sample what the whole job will take. Pure functions."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from chordal_cluster.store.rows import StoredJob, StoredSubtask
from chordal_schemas.job import Estimate, Usage

OUTPUT_PRICE = 5
"""About how many input tokens cost as much as one of output."""


@dataclass(frozen=True)
class ModelLimits:
    concurrent: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None


def of(job: StoredJob, unread: Mapping[str, int] = {}, items: int | None = None) -> Estimate | None:
    """Null until the sample has given a result, and where a sub-team's job has the items.

    If `job` lacks items that have not ended, `unread` counts them by group, and `items` is the
    number of items in all.
    """
    groups: dict[str, list[StoredSubtask]] = {}
    for each in (subtasks := job.subtasks):
        if each.shown.group:
            groups.setdefault(each.shown.group, []).append(each)
    has_results = any(each.state == "done" for members in groups.values() for each in members)
    if not (job.slots and has_results) or any(e.child and e.state == "held" for e in subtasks):
        return None
    used = job.shown.usage
    # The supervisor's review is taken to cost as much as its plan.
    again = 0 if job.finished_at else 1
    by_workers = sum((each.shown.usage for each in subtasks), Usage()).charged
    tokens, usd = (
        used.charged[unit] + again * (used.charged[unit] - by_workers[unit])
        for unit in ("tokens", "usd")
    )
    seconds = job.ran_ms / 1000
    for name, members in groups.items():
        limits = ModelLimits(**job.model_limits.get(members[0].worker, {}))
        more = _rest(members, unread.get(name, 0), job.slots.get(members[0].worker) or 1, limits)
        tokens, usd, seconds = tokens + more[0], usd + more[1], seconds + more[2]
    return Estimate(
        items=items or len({each.shown.item for members in groups.values() for each in members}),
        tokens=round(tokens),
        usd=None if used.unpriced_requests else round(usd, 6),
        seconds=round(seconds, 3),
    )


def _rest(
    items: list[StoredSubtask], unread: int, slots: int, limits: ModelLimits
) -> tuple[float, float, float]:
    """The tokens, dollars and seconds of the items that have not run."""
    ran = [each for each in items if each.finished_at and each.started_at]
    left = unread + sum(each.finished_at is None for each in items)
    if not (ran and left):
        return 0, 0, 0
    used, pack = sum((each.shown.usage for each in ran), Usage()), items[0].spec.get("pack", 1)
    scale, calls = left / len(ran), math.ceil(left / pack)
    # A sample's pack is seldom full, so the prompt around its items would be counted too often.
    overheads = [
        each.shown.usage.input_tokens * each.pack_overhead / 100
        for each in ran
        if each.pack_overhead is not None
    ]
    for_each_call = statistics.fmean(overheads) * calls if overheads else 0
    read = (used.input_tokens - sum(overheads)) * scale + for_each_call
    written = used.output_tokens * scale
    weight = used.input_tokens + used.output_tokens * OUTPUT_PRICE
    usd = used.usd * (read + written * OUTPUT_PRICE) / weight if weight else 0

    at_once, sampled = min(slots, limits.concurrent or slots), math.ceil(len(ran) / pack)
    if sampled > at_once:
        each_call = _busy_seconds(ran) / math.ceil(sampled / at_once)
    else:
        each_call = statistics.fmean(end - start for start, end in _spans(ran))
    each_call *= min(pack, left) / (len(ran) / sampled)
    seconds = max(
        each_call * math.ceil(calls / at_once),
        60 * used.requests / sampled * calls / (limits.requests_per_minute or math.inf),
        60 * (read + written) / (limits.tokens_per_minute or math.inf),
    )
    return read + written, usd, seconds


def _spans(ran: list[StoredSubtask]) -> list[tuple[float, float]]:
    return sorted(((e.started_at or 0) / 1000, (e.finished_at or 0) / 1000) for e in ran)


def _busy_seconds(ran: list[StoredSubtask]) -> float:
    """For how long at least one was running."""
    busy = last = 0.0
    for start, end in _spans(ran):
        busy, last = busy + max(end - max(start, last), 0), max(end, last)
    return busy
