"""Works out from a job's sample what the whole job will take. Pure functions."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from chordal_cluster.store import rows
from chordal_cluster.store.rows import Row, StoredSubtask
from chordal_schemas.job import Estimate, Usage

OUTPUT_PRICE = 5
"""About how many input tokens cost as much as one of output."""


@dataclass(frozen=True)
class ModelLimits:
    concurrent: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None


def of(job: Row, subtasks: Sequence[StoredSubtask]) -> Estimate | None:
    """Null until the sample has given a result, and where a sub-team's job has the items."""
    groups: dict[str, list[StoredSubtask]] = {}
    for each in subtasks:
        if each.shown.group:
            groups.setdefault(each.shown.group, []).append(each)
    has_results = any(each.state == "done" for items in groups.values() for each in items)
    if (
        "slots" not in job
        or not has_results
        or any(e.child and e.state == "held" for e in subtasks)
    ):
        return None
    used, slots = rows.usage(job), json.loads(job["slots"])
    # The supervisor's review is taken to cost as much as its plan.
    again = 0 if "finished_at" in job else 1
    by_workers = sum((each.shown.usage for each in subtasks), Usage()).charged
    tokens, usd = (
        used.charged[unit] + again * (used.charged[unit] - by_workers[unit])
        for unit in ("tokens", "usd")
    )
    seconds = int(job.get("ran_ms", 0)) / 1000
    for items in groups.values():
        limits = ModelLimits(**json.loads(job.get("model_limits", "{}")).get(items[0].worker, {}))
        more = _rest(items, slots.get(items[0].worker) or 1, limits)
        tokens, usd, seconds = tokens + more[0], usd + more[1], seconds + more[2]
    return Estimate(
        items=len({each.shown.item for items in groups.values() for each in items}),
        tokens=round(tokens),
        usd=None if used.unpriced_requests else round(usd, 6),
        seconds=round(seconds, 3),
    )


def _rest(
    items: list[StoredSubtask], slots: int, limits: ModelLimits
) -> tuple[float, float, float]:
    """The tokens, dollars and seconds of the items that have not run."""
    ran = [each for each in items if each.finished_at and each.started_at]
    left = sum(each.finished_at is None for each in items)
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
