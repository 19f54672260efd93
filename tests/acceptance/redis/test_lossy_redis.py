"""A Redis that says it can lose a write is refused, and one that writes numbers oddly works."""

import contextlib
import signal

import pytest

import chordal
from chordal_cluster import folders
from harness.cluster import Cluster
from harness.redis_server import RedisServer
from harness.server import Server
from harness.waiting import until

TEAM = """
name: t
memory: true
supervisor: {merge: collect}
workers: {w: {function: "tools.py:work"}}
"""
CODE = "def work(assignment): return 1"
STOCK = ("--appendonly", "no", "--appendfsync", "everysec")
EVICTS = ("--maxmemory-policy", "volatile-lru")
NO_CONFIG, NO_INFO = (("--rename-command", name, "") for name in ("CONFIG", "INFO"))


@pytest.fixture
def on_redis(tmp_path, model):
    with contextlib.ExitStack() as stack:

        def make(*options, **how):
            cluster = Cluster(tmp_path, model, RedisServer(tmp_path / "redis", *options, **how))
            stack.callback(cluster.close)
            return cluster.team(TEAM, CODE)

        yield make


@pytest.fixture
def replicated(on_redis, tmp_path):
    cluster = on_redis(*STOCK, "--repl-diskless-sync-delay", "0")
    replica = RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(cluster.redis.port))
    until(lambda: replica.client.info()["master_link_status"] == "up")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHORDAL_REDIS_REPLICAS", "1")
        patch.setattr("chordal.service.cluster_handle.FAILOVER_PATIENCE", 2)
        cluster.environment["CHORDAL_REDIS_REPLICAS"] = "1"
        yield cluster, replica
    replica.kill()


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        (STOCK, "appendonly yes and appendfsync always"),
        (("--appendfsync", "everysec"), "appendfsync always"),
        (("--no-appendfsync-on-rewrite", "yes"), "no-appendfsync-on-rewrite no"),
        (EVICTS, "maxmemory-policy noeviction"),
        ((*STOCK, *NO_INFO), "appendonly yes"),
        ((*STOCK, *EVICTS, *NO_CONFIG), "CHORDAL_REDIS_REPLICAS=1"),
    ],
)
def test_a_redis_that_can_lose_a_write_is_refused_with_what_to_change(on_redis, options, setting):
    cluster = on_redis(*options)
    commands = [["supervisor"], ["worker"], ["submit", "Go."], ["doctor"]]
    for process in [cluster.spawn(*words) for words in commands]:
        said = (ran := process.wait()).stdout + ran.stderr
        assert (ran.status, setting in said, "CHORDAL_REDIS_LOSSY=1" in said) == (5, True, True), (
            ran
        )
        assert "Traceback" not in said
    assert cluster.redis.keys() == []


def test_no_face_adds_work_to_it_and_all_can_still_read(on_redis):
    cluster = on_redis()
    cluster.start()
    job, http = cluster.run(plan=[{}]), Server(cluster).http()
    cluster.redis.client.config_set("appendonly", "no")

    with pytest.raises(chordal.RedisUnavailableError, match="appendonly yes"):
        cluster.submit(plan=[{}])
    posted = http.post("/v1/jobs", json={"plan": [{}]})
    assert (posted.status_code, "appendonly yes" in posted.text) == (503, True)
    assert str(cluster.redis.port) not in posted.text
    assert cluster.cli("fork", job.id).status == 5
    assert cluster.cli("up").status == 5
    assert [each["id"] for each in cluster.cli("jobs", "--json").json] == [job.id]
    assert http.get(f"/v1/jobs/{job.id}").json()["state"] == "done"


@pytest.mark.parametrize(
    ("options", "lossy"),
    [
        ((*STOCK, *EVICTS), "1"),
        ((*STOCK, *EVICTS, *NO_CONFIG, *NO_INFO), ""),
        (("--appendfsync", "everysec", *NO_CONFIG), ""),
    ],
)
def test_it_is_accepted_if_asked_for_or_if_it_will_not_say(on_redis, options, lossy):
    cluster = on_redis(*options)
    cluster.environment["CHORDAL_REDIS_LOSSY"] = lossy
    cluster.start()
    assert cluster.cli("run", "--plan", cluster.write("plan.json", "[{}]")).status == 0
    assert cluster.cli("doctor").status == 0


def test_an_awaited_replica_stands_in_for_the_append_only_file_but_not_for_eviction(replicated):
    cluster, _ = replicated
    assert cluster.submit()
    cluster.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(chordal.RedisUnavailableError, match="noeviction"):
        cluster.submit()


def test_nothing_is_said_to_be_forgotten_or_erased_before_a_replica_knows(replicated):
    cluster, replica = replicated
    cluster.start()
    client, job = cluster.client, cluster.run(plan=[{}], scope="ann").id
    assert client.memory_show(job)
    replica.signal(signal.SIGSTOP)
    for remove in (
        lambda: client.memory_forget(job),
        lambda: client.memory_forget(everything=True, scope="ann"),
        client.cache_clear,
        lambda: client.erase("ann"),
    ):
        with pytest.raises(chordal.RedisUnavailableError, match="too few replicas"):
            remove()


def test_a_redis_that_writes_whole_numbers_with_an_exponent_runs_jobs(on_redis):
    binary = folders.downloads() / "redis-7.2.4/bin/redis-server"
    if not binary.exists():
        pytest.skip("there is no Redis 7.2.4; .ci/tools installs it")
    cluster = on_redis(binary=str(binary))
    cluster.team(TEAM + "retention_days: 1000", CODE).start()
    job = cluster.run(plan=[{}], limits={"usd": 1, "tokens": 100_000_000, "seconds": 100_000})
    assert job.state == "done"
    stored = cluster.redis.client.hgetall(f"chordal:t:job:{job.id}")
    assert (stored[b"max_nano"], stored[b"max_ms"]) == (b"1000000000", b"100000000")
