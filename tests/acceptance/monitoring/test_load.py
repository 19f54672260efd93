"""`chordal workers`, `metrics` and `alive` say how busy the cluster is."""

import signal
import subprocess
import sys
import time

import pytest

from harness.model import subtask
from harness.waiting import free_port, until
from harness.web import scrape

TEAM = """
name: mill
models:
  priced: {name: openai-chat:scripted, usd_per_million_tokens: {input: 1000, output: 5000}}
supervisor: {merge: collect}
workers:
  saw: {description: Saws., function: tools.py:work}
  plane: {description: Planes., function: tools.py:work}
  clerk: {description: Writes., model: priced}
  yard: {description: Stacks., team: yard/team.yaml}
"""
CODE = """
def work(assignment):
    hold("work")
"""
YARD = """
name: yard
supervisor: {plan: tools.py:plan, merge: collect}
workers:
  crane: {description: Lifts., function: tools.py:plan}
"""
YARD_CODE = """
def plan(_):
    return [{}, {}]
"""


def mill(cluster):
    return cluster.team(YARD, YARD_CODE, folder="yard").team(TEAM, CODE)


def figures(cluster):
    return {q.queue: (q.processes, q.busy, q.free, q.backlog) for q in cluster.client.workers()}


def test_workers_counts_slots_and_a_backlog_of_all_that_is_ready(cluster):
    mill(cluster).start("saw", "plane", "yard", "--concurrency", "3")
    job = cluster.submit(
        plan=[subtask(f"log-{n}", "saw") for n in range(300)]
        + [subtask("not-ready", "plane", after=["log-0"])]
    )
    until(lambda: figures(cluster)["mill.saw"] == (1, 3, 0, 297))
    earliest = time.time()
    rows = cluster.cli("workers", "--json").json
    assert [(row["team"], row["name"]) for row in rows] == [
        *(("mill", name) for name in ("supervisor", "saw", "plane", "clerk", "yard")),
        *(("yard", name) for name in ("supervisor", "crane")),
    ]
    ready_at = cluster.events(job, "round_planned")[0].at.timestamp()
    assert earliest - ready_at - 0.01 <= rows[1]["oldest_wait_seconds"] <= time.time() - ready_at
    assert figures(cluster)["mill.plane"] == (1, 0, 0, 0)
    assert figures(cluster)["mill.supervisor"] == (1, 0, 32, 0)
    line = cluster.cli("workers").stdout.splitlines()[2]
    assert line.split()[:5] == ["mill.saw", "1", "3", "0", "297"]

    cluster.client.pause(job)
    assert figures(cluster)["mill.saw"] == (1, 3, 0, 0)
    cluster.client.resume(job)
    assert figures(cluster)["mill.saw"] == (1, 3, 0, 297)
    cluster.client.cancel(job)
    assert figures(cluster)["mill.saw"] == (1, 0, 3, 0)

    cluster.submit(plan=[subtask("stack", "yard")])
    until(lambda: figures(cluster)["mill/yard.crane"] == (0, 0, 0, 2))
    assert cluster.cli("workers", "--json", "--team", "yard").json[1]["backlog"] == 2


def test_jobs_that_no_supervisor_has_taken_are_its_backlog(cluster):
    mill(cluster)
    # More than Redis gives in one page of a scan.
    for _ in range(150):
        cluster.submit(plan=[subtask("a", "saw")])
    assert figures(cluster)["mill.supervisor"] == (0, 0, 0, 150)


def test_metrics_serve_queues_jobs_tokens_and_cost_and_say_when_redis_is_down(cluster):
    port = free_port()
    server = mill(cluster).spawn("metrics", "--port", port)
    cluster.start("saw", "clerk", "--concurrency", "2")
    done = cluster.run(plan=[subtask("a", "clerk"), subtask("b", "clerk")])
    cluster.submit(plan=[subtask(f"log-{n}", "saw") for n in range(9)])
    until(lambda: figures(cluster)["mill.saw"] == (1, 2, 0, 7))

    found = scrape(port)
    saw = '{team="mill",worker="saw"}'
    expected = {
        "chordal_redis_up": 1,
        f"chordal_processes{saw}": 1,
        f"chordal_slots_busy{saw}": 2,
        f"chordal_slots_free{saw}": 0,
        f"chordal_backlog{saw}": 7,
        f"chordal_slots_wanted{saw}": 9,
        'chordal_slots_wanted{team="yard",worker="crane"}': 0,
        'chordal_jobs{state="done",team="mill"}': 1,
        'chordal_jobs{state="running",team="mill"}': 1,
        'chordal_jobs{state="pending",team="mill"}': 0,
        'chordal_model_calls_total{kind="answered",team="mill"}': 2,
        'chordal_tokens_total{kind="input",team="mill"}': 200,
        'chordal_tokens_total{kind="output",team="mill"}': 40,
        'chordal_cost_usd_total{kind="answered",team="mill"}': 0.4,
    }
    assert {name: found[name] for name in expected} == expected
    assert found[f"chordal_oldest_wait_seconds{saw}"] > 0

    cluster.client.delete(done.id)
    assert scrape(port)['chordal_jobs{state="done",team="mill"}'] == 0
    assert scrape(port)['chordal_cost_usd_total{kind="answered",team="mill"}'] == 0.4
    cluster.redis.kill()
    assert scrape(port) == {"chordal_redis_up": 0}
    cluster.redis.start()
    assert scrape(port)["chordal_redis_up"] == 1
    server.signal(signal.SIGTERM)
    assert server.wait().status == 0


def test_alive_is_true_only_while_a_process_of_this_host_has_a_heartbeat(cluster):
    assert mill(cluster).cli("alive").status == 1
    worker = cluster.worker("saw", CHORDAL_LEASE_SECONDS=0.5)
    (name,) = until(lambda: cluster.cli("alive", "--json").json["processes"])
    assert f"{name} is ready" in worker.log
    worker.signal(signal.SIGSTOP)
    until(lambda: cluster.cli("alive").status == 1)
    assert figures(cluster)["mill.saw"] == (0, 0, 0, 0)


def test_a_health_check_imports_nothing_heavy(cluster):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "chordal", "alive"],
        env=cluster.environment,
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "chordal.service.health.queues" in imported
    assert not imported & {"celery", "flower", "jinja2", "prometheus_client", "pydantic_ai"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("chordal_worker_pool.tasks", "pydantic_ai"),
        ("chordal_supervisor.tasks", "pydantic_ai"),
        ("chordal_cluster.runtime.heartbeat", "pydantic"),
    ],
)
def test_a_process_does_not_import_what_it_may_never_use(module, unwanted):
    code = f"import sys, {module}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
