"""Redis's primary is killed, frozen, cut off or demoted, and everything goes on with the next."""

import contextlib
import json
import shutil
import signal

import pytest

from harness.cluster import Cluster
from harness.model import call, finish, steps, subtask
from harness.proxy import Proxy
from harness.redis_server import RedisServer
from harness.replicated_redis import SENTINELS, SERVERS, ReplicatedRedis
from harness.server import Server, events
from harness.waiting import free_port, until
from harness.web import EVERY_TASK, fetch, scrape

TEAM = """
name: bank
workers:
  agent: {tools: [tools.py:refund]}
"""
CODE = """
def refund() -> str:
    mark("refund")
    hold("refund")
    return "refunded"
"""
PLAN = [subtask("a", "agent"), subtask("b", "agent", after=["a"])]
PASSWORD, ITS_OWN = "swordfish@:/#?%41&=+swordfish", "marlin&=+?marlin"


@pytest.fixture
def on(tmp_path, model):
    model.supervisor = lambda asked: finish()
    model.worker = steps(call("refund"), "Finished.")
    with contextlib.ExitStack() as stack:

        def make(redis):
            cluster = Cluster(tmp_path, model, redis).team(TEAM, CODE)
            stack.callback(cluster.close)
            stack.callback(lambda: print(cluster.logs()))
            cluster.environment["CHORDAL_LEASE_SECONDS"] = "3"
            return cluster

        yield make


def assert_unharmed(cluster, job):
    done = cluster.wait(job)
    assert done.state == "done"
    assert [(each.attempts, each.crashes) for each in done.subtasks] == [(1, 0), (1, 0)]
    assert (len(cluster.marks("refund")), len(cluster.model.asked)) == (2, 5)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_job_and_all_who_watch_it_go_on_with_the_next_primary(on, tmp_path, fault):
    cluster = on(ReplicatedRedis(tmp_path / "redis").start())
    flower, metrics = free_port(), free_port()
    cluster.spawn("flower", "--port", flower)
    cluster.spawn("metrics", "--port", metrics)
    cluster.start()
    http = Server(cluster).http()
    until(lambda: fetch(flower, "/") and scrape(metrics))
    job = cluster.submit(plan=PLAN)
    watcher = cluster.spawn("watch", job)
    until(lambda: cluster.marks("refund") and "started" in watcher.log)

    with http.stream("GET", f"/v1/jobs/{job}/events") as reply:
        stream = events(reply)
        streamed = [next(stream)]
        getattr(cluster.redis.primary, fault)()
        cluster.release("refund")
        streamed += stream

    assert_unharmed(cluster, job)
    assert watcher.wait().stdout == "finished\n"
    stored = [each.id for each in cluster.client.events(job)]
    assert [each["id"] for each in streamed if each["kind"] != "queue_unserved"] == stored
    assert scrape(metrics)['chordal_jobs{state="done",team="bank"}'] == 1
    assert cluster.cli("alive").status == 0
    # Flower hears of tasks from the new primary too.
    until(lambda: cluster.run(plan=PLAN).id in fetch(flower, EVERY_TASK).text)


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_a_failover_works_over_tls_with_sentinels_that_have_their_own_password(
    on, tmp_path, program
):
    if not (path := shutil.which(program)):
        pytest.skip(f"{program} is not on PATH")
    secrets = {"password": PASSWORD, "sentinel_password": ITS_OWN}
    cluster = on(ReplicatedRedis(tmp_path / "redis", tls=True, program=path, **secrets).start())
    cluster.start()
    job = cluster.submit(plan=PLAN)
    until(lambda: cluster.marks("refund"))
    cluster.redis.primary.freeze()
    cluster.release("refund")

    assert_unharmed(cluster, job)
    without = cluster.cli("jobs", "--redis", cluster.redis.url.partition("&sentinel_")[0])
    assert (without.status, "sentinel_password" in without.stderr) == (5, True)
    shown = cluster.cli("doctor").stdout + cluster.logs()
    assert f"{program.partition('-')[0].title()} " in shown
    assert "swordfish" not in shown
    assert "marlin" not in shown


@pytest.mark.parametrize("first_sentinel", ["leads", "was just reset", "is alone in the URL"])
def test_a_planned_failover_loses_nothing_that_was_acknowledged(on, tmp_path, first_sentinel):
    """The old primary stays up, and keeps one replica for a moment after the other is promoted."""
    cluster = on(ReplicatedRedis(tmp_path / "redis", down_after_ms=30_000).start())
    first, second, _ = cluster.redis.sentinels
    if first_sentinel == "is alone in the URL":
        cluster.url = f"redis+sentinel://{first.host}:{first.port}/chordal"
    old, submitted = cluster.redis.primary, [cluster.submit()]
    if first_sentinel == "was just reset":
        first.client.sentinel_reset("chordal")
    (first if first_sentinel == "leads" else second).client.sentinel_failover("chordal")
    while cluster.redis.primary is old:
        submitted += [cluster.submit() for _ in range(5)]
    assert sorted(each.id for each in cluster.client.jobs(last=None)) == sorted(submitted)


def test_a_write_waits_for_the_replica_that_would_be_promoted(on, tmp_path):
    redis = ReplicatedRedis(tmp_path / "redis", down_after_ms=60_000)
    redis.servers[2].settings.append("replica-priority 0")
    cluster = on(redis.start())
    job = cluster.submit()
    redis.servers[1].freeze()
    until(lambda: "replica-priority" in " ".join(cluster.client.status(job).blocked))
    waiting = cluster.spawn("submit", "Another.")
    until(lambda: "Work waits for Redis" in waiting.log)
    redis.servers[1].thaw()
    assert waiting.wait().status == 0


def test_work_goes_on_when_a_machine_with_the_primary_and_a_sentinel_is_lost(on, tmp_path):
    cluster = on(ReplicatedRedis(tmp_path / "redis").start())
    cluster.start()
    job = cluster.submit(plan=PLAN)
    until(lambda: cluster.marks("refund"))
    cluster.redis.primary.freeze()
    cluster.redis.sentinels[0].freeze()
    assert cluster.client.wait(job, timeout=0).state == "running"
    cluster.release("refund")

    assert_unharmed(cluster, job)
    assert f"The primary is 127.0.0.1:{cluster.redis.primary.port}" in cluster.cli("doctor").stdout


def test_work_goes_on_while_no_sentinel_answers(on, tmp_path):
    cluster = on(ReplicatedRedis(tmp_path / "redis").start())
    cluster.start()
    job = cluster.submit(plan=PLAN)
    until(lambda: cluster.marks("refund"))
    sentinel = cluster.redis.sentinels[0]
    mistaken = cluster.cli("jobs", "--redis", f"redis://{sentinel.host}:{sentinel.port}")
    assert (mistaken.status, "redis+sentinel://" in mistaken.stderr) == (5, True)
    for each in cluster.redis.sentinels:
        each.kill()
    cluster.release("refund")

    assert_unharmed(cluster, job)
    newcomer = cluster.cli("jobs")
    assert (newcomer.status, f"Sentinel {sentinel.host}" in newcomer.stderr) == (5, True)


def test_a_worker_that_is_cut_off_with_the_primary_starts_no_side_effect(on, tmp_path, hosts):
    network = hosts([*SERVERS, *SENTINELS, "kept", "lost"])
    redis = ReplicatedRedis(tmp_path / "redis", network=network)
    cluster = on(network.call("kept", redis.start))
    cluster.team(
        """
        name: bank
        supervisor: {merge: collect}
        workers:
          pay: {description: Pays., function: tools.py:pay}
        """,
        """
        def pay(assignment):
            mark("paid", f"{assignment.input} {os.environ['HOST']}")
            hold(os.environ["HOST"])
        """,
    )

    def start(host, *words):
        return cluster.spawn(*words, namespace=network.namespace(host), HOST=host)

    plan = [subtask(name, "pay", input=name) for name in "abc"]
    cluster.write("plan.json", json.dumps(plan))
    # With a supervisor of its own, the side that is cut off would run the whole job.
    lost = [start("lost", "supervisor"), start("lost", "worker", "--concurrency", "1")]
    cluster.ready(*lost, start("kept", "supervisor"))
    run = start("kept", "run", "Pay.", "--plan", "plan.json", "--json")
    [first] = until(lambda: cluster.marks("paid"))
    network.cut_off("redis1", "lost")
    cluster.release("lost")
    cluster.release("kept")
    start("kept", "worker")

    assert run.wait().json["state"] == "done"
    until(lambda: "too few replicas answer" in lost[1].log)
    assert sorted(cluster.marks("paid")) == sorted([first, "a kept", "b kept", "c kept"])
    network.reconnect("redis1", "lost")
    until(lambda: all("Redis is back." in each.log for each in lost))


class OneAddress:
    """Two servers behind one address, as a managed Redis has them."""

    def __init__(self, folder):
        quick = ("--repl-diskless-sync-delay", "0")
        self.old = RedisServer(folder / "old", *quick)
        follow = ("--replicaof", "127.0.0.1", str(self.old.port))
        self.new = RedisServer(folder / "new", *quick, *follow)
        self.proxy = Proxy(self.old.port)
        self.url = f"redis://127.0.0.1:{self.proxy.port}/0"
        until(lambda: self.new.client.info()["master_link_status"] == "up")

    def kill(self):
        self.proxy.close()
        self.old.kill()
        self.new.kill()


@pytest.mark.parametrize("replicas", [0, 1])
def test_every_connection_leaves_a_demoted_primary_that_keeps_them_open(on, tmp_path, replicas):
    cluster = on(redis := OneAddress(tmp_path))
    cluster.environment["CHORDAL_REDIS_REPLICAS"] = replicas
    cluster.release("refund")
    cluster.start()
    assert cluster.run(plan=PLAN).state == "done"

    redis.proxy.target = redis.new.port
    redis.old.client.execute_command("FAILOVER")
    until(lambda: redis.old.client.info()["master_failover_state"] == "no-failover")

    assert cluster.run(plan=PLAN).state == "done"
    assert len(cluster.marks("refund")) == 4
    until(lambda: [each["flags"] for each in redis.old.client.client_list()].count("N") == 1)
    assert "Could not declare" not in cluster.logs()


@pytest.mark.parametrize("is_frozen", [False, True])
def test_connections_leave_a_primary_that_was_replaced_and_does_not_know_it(
    on, tmp_path, is_frozen
):
    cluster = on(redis := OneAddress(tmp_path))
    cluster.environment["CHORDAL_REDIS_REPLICAS"] = "1"
    cluster.start()
    job = cluster.submit(plan=PLAN)
    until(lambda: cluster.marks("refund"))

    redis.new.client.replicaof("NO", "ONE")
    if is_frozen:
        redis.old.signal(signal.SIGSTOP)
    follow = ("--replicaof", "127.0.0.1", str(redis.new.port))
    third = RedisServer(tmp_path / "third", *follow)
    try:
        redis.proxy.target = redis.new.port
        cluster.client.close()
        cluster.use(cluster.folder).release("refund")
        assert cluster.wait(job).state == "done"
        assert len(cluster.marks("refund")) == 2
    finally:
        third.kill()
