"""The cluster's figures as Prometheus metrics, read from Redis at each scrape."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.health import queues, redis_checks
from chordal_cluster import event_loops
from chordal_cluster.store.backlog import ClusterLoad
from chordal_cluster.store.notices import LATELY_DAYS, Notices
from chordal_cluster.store.redis.persistence import Facts
from chordal_schemas.errors import ChordalError, SetupError
from chordal_schemas.job import JobState
from chordal_schemas.operations import QueueLoad

log = logging.getLogger("chordal")

OF_QUEUES: dict[str, tuple[str, Callable[[QueueLoad], float]]] = {
    "processes": ("Live processes that serve the queue.", lambda q: q.processes),
    "slots_busy": ("Slots that are running the queue's work.", lambda q: q.busy),
    "slots_free": ("Slots of its processes that are running nothing.", lambda q: q.free),
    "backlog": ("Work that could start now if a slot were free.", lambda q: q.backlog),
    # Scaling on the backlog alone would remove workers as soon as they had taken it up.
    "slots_wanted": ("The backlog and the busy slots together.", lambda q: q.backlog + q.busy),
    "oldest_wait_seconds": ("The longest wait in the backlog.", lambda q: q.oldest_wait_seconds),
}
WAITING = "Whether work waits, because writes are not safe from a failover."
# For each value of the label `kind`, the stored field. Money is stored in billionths.
OF_USAGE: dict[str, tuple[str, float, dict[str, str]]] = {
    "model_calls": (
        "Model calls that were answered, or lost in flight.",
        1,
        {"answered": "requests", "lost": "lost_requests"},
    ),
    "tokens": (
        "Tokens used. A lost call counts as its worst case.",
        1,
        {"input": "input_tokens", "output": "output_tokens", "lost": "lost_tokens"},
    ),
    "prompt_cache_tokens": (
        "Input tokens that were read from a provider's prompt cache, or written to it.",
        1,
        {"read": "cache_read_tokens", "write": "cache_write_tokens"},
    ),
    "cost_usd": (
        "Dollars spent on models whose price is known.",
        1e9,
        {"answered": "nano", "lost": "lost_nano"},
    ),
}


def serve(cluster: ClusterHandle, address: str, port: int) -> None:
    """Start serving, on a thread. Raises if the team or Redis cannot be read."""
    event_loops.chordal.run(_of_jobs(cluster))
    registry = CollectorRegistry()
    registry.register(_Cluster(cluster))
    try:
        start_http_server(port, address, registry)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {address}:{port}: {error.strerror}. Check --address and --port."
        ) from error


class _Cluster(Collector):
    def __init__(self, cluster: ClusterHandle) -> None:
        self._cluster = cluster

    def collect(self) -> list[Metric]:
        found: list[Metric] = []
        try:
            for read in (_of_jobs, _of_replication, _of_notices):
                found += event_loops.chordal.run(read(self._cluster))
        except ChordalError as error:
            # Zeros would tell an autoscaler to remove every worker, so the figures are left out.
            log.warning("%s", error)
            found = []
        up = GaugeMetricFamily("chordal_redis_up", "Whether Redis could be read.", int(bool(found)))
        return [up, *found]


async def _of_jobs(cluster: ClusterHandle) -> list[Metric]:
    store = ClusterLoad(await cluster.connection())
    totals = {team: await store.totals(team) for team in await cluster.teams()}
    return [*_of_queues(await queues.of_queues(cluster)), *_of_teams(totals)]


async def _of_replication(cluster: ClusterHandle) -> list[Metric]:
    connection = await cluster.connection()
    if not (needed := connection.replication.needed):
        return []
    facts = await Facts.of(connection.redis, config=False)
    answering = await redis_checks.answering_replicas(connection, facts)
    figures = {
        "replicas": ("Replicas that confirmed a write within a second.", answering),
        "replicas_needed": ("Replicas that must hold each write.", needed),
        "waiting_for_replicas": (WAITING, int(await connection.why_work_waits() is not None)),
    }
    return [GaugeMetricFamily(f"chordal_redis_{name}", *each) for name, each in figures.items()]


async def _of_notices(cluster: ClusterHandle) -> list[Metric]:
    if not (cluster.team_name and (team := cluster.team).spec.notify):
        return []
    failures = await Notices(await cluster.connection(), team.name, team.spec).failures()
    meaning = f"Notices that are being retried, or were given up on in {LATELY_DAYS} days."
    gauge = GaugeMetricFamily("chordal_notices", meaning, labels=["team", "state"])
    gauge.add_metric([team.name, "failing"], failures.failing.count)
    gauge.add_metric([team.name, "dead"], failures.dead.count)
    return [gauge]


def _of_queues(queues: list[QueueLoad]) -> Iterator[Metric]:
    uses = Counter((queue.team, queue.name) for queue in queues)
    for name, (meaning, figure) in OF_QUEUES.items():
        gauge = GaugeMetricFamily(f"chordal_{name}", meaning, labels=["team", "worker"])
        for queue in queues:
            # Two teams' sub-teams of one name are told apart by their addresses.
            team = queue.team if uses[queue.team, queue.name] == 1 else queue.queue.split(".")[0]
            gauge.add_metric([team, queue.name], figure(queue))
        yield gauge


def _of_teams(totals: dict[str, Counter[str]]) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("chordal_jobs", "Stored jobs, by state.", labels=["team", "state"])
    for team, counts in totals.items():
        for state in get_args(JobState):
            jobs.add_metric([team, state], counts[f"jobs:{state}"])
    yield jobs
    # Not a counter, since a write to the cache costs more than it saves until it is read.
    meaning = "Dollars that providers' prompt caches have saved."
    saved = GaugeMetricFamily("chordal_prompt_cache_saved_usd", meaning, labels=["team"])
    for team, counts in totals.items():
        saved.add_metric([team], counts["cache_saved_nano"] / 1e9)
    yield saved
    for name, (meaning, unit, fields) in OF_USAGE.items():
        counter = CounterMetricFamily(f"chordal_{name}", meaning, labels=["team", "kind"])
        for team, counts in totals.items():
            for kind, field in fields.items():
                counter.add_metric([team, kind], counts[field] / unit)
        yield counter
