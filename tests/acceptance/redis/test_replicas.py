"""Nothing is acted on before a replica has it, and people are told when work waits for one."""

import asyncio
import shutil
import signal

import pytest

import chordal
from chordal_cluster.store.redis.connection import Connection, NotReplicatedError
from harness.cluster import Cluster
from harness.model import call, finish, steps, subtask
from harness.redis_server import RedisServer
from harness.replicated_redis import ReplicatedRedis
from harness.waiting import free_port, until
from harness.web import scrape

TEAM = """
name: bank
workers:
  agent: {tools: [tools.py:refund]}
"""
CODE = """
def refund() -> str:
    mark("refund")
    return "refunded"
"""
WHY = "too few replicas answer: 0 of the 1"


@pytest.fixture
def replica(cluster, tmp_path, model, monkeypatch):
    """Of the cluster's Redis, which every process and client now waits for."""
    cluster.redis.client.config_set("repl-diskless-sync-delay", 0)
    server = RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(cluster.redis.port))
    until(lambda: server.client.info()["master_link_status"] == "up")
    monkeypatch.setenv("CHORDAL_REDIS_REPLICAS", "1")
    cluster.environment |= {"CHORDAL_REDIS_REPLICAS": "1", "CHORDAL_LEASE_SECONDS": "2"}
    cluster.team(TEAM, CODE)
    model.supervisor = lambda asked: finish()
    yield server
    server.kill()


def test_work_waits_for_a_replica_and_status_doctor_and_the_metrics_say_so(cluster, replica, model):
    def freeze_and_refund(asked):
        replica.signal(signal.SIGSTOP)
        return call("refund")

    model.worker = steps(freeze_and_refund, "Finished.")
    cluster.spawn("metrics", "--port", port := free_port())
    _, worker = cluster.start()
    assert scrape(port)["chordal_redis_waiting_for_replicas"] == 0
    job = cluster.submit(plan=[subtask("a", "agent")])
    until(lambda: WHY in worker.log)

    assert WHY in cluster.cli("status", job).stdout
    assert WHY in cluster.client.wait(job, timeout=0).blocked[0]
    doctor = cluster.cli("doctor")
    assert (doctor.status != 0, WHY in doctor.stdout) == (True, True)
    figures = scrape(port)
    names = ("replicas", "replicas_needed", "waiting_for_replicas", "up")
    assert [figures[f"chordal_redis_{name}"] for name in names] == [0, 1, 1, 1]
    assert cluster.cli("alive").status == 0
    assert (cluster.marks("refund"), len(model.asked)) == ([], 1)

    replica.signal(signal.SIGCONT)
    [done] = cluster.wait(job).subtasks
    assert (done.state, done.attempts, done.crashes) == ("done", 1, 0)
    assert (len(cluster.marks("refund")), len(model.asked)) == (1, 3)


def test_an_end_that_no_replica_holds_is_not_reported_to_a_waiter(cluster, replica):
    job = cluster.cli("submit", "Go.").stdout.strip()
    replica.signal(signal.SIGSTOP)
    assert cluster.cli("cancel", job, CHORDAL_REDIS_REPLICAS=0).status == 0
    cluster.client._async._cluster.patience = 0
    with pytest.raises(chordal.RedisUnavailableError, match=WHY):
        cluster.client.wait(job, timeout=0)
    with pytest.raises(chordal.RedisUnavailableError, match=WHY):
        next(iter(cluster.client.stream(job, timeout=0.1)))


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_a_script_that_is_run_again_and_writes_nothing_still_waits(tmp_path, program):
    """From Redis 7.2 on, WAIT alone reports success on a connection that has written nothing."""
    if not (binary := shutil.which(program)):
        pytest.skip(f"{program} is not on PATH")
    primary = RedisServer(tmp_path / "primary", "--repl-diskless-sync-delay", "0", binary=binary)
    follow = ("--replicaof", "127.0.0.1", str(primary.port))
    replica = RedisServer(tmp_path / "replica", *follow, binary=binary)

    async def register(replicas):
        connection = Connection(primary.url, 0, replicas=replicas)
        try:
            await connection.run("processes/register_team", team="bank", roster=["bank.agent"])
        finally:
            await connection.close()

    try:
        until(lambda: primary.client.wait(1, 100))
        replica.signal(signal.SIGSTOP)
        asyncio.run(register(0))
        with pytest.raises(NotReplicatedError):
            asyncio.run(register(1))
    finally:
        primary.kill()
        replica.kill()


def test_a_caller_that_gives_up_is_told_whether_its_change_was_made(cluster, replica):
    async def register(connection, team):
        with pytest.raises(NotReplicatedError) as raised:
            await connection.run("processes/register_team", 0, team=team, roster=["worker"])
        return str(raised.value)

    async def twice():
        connection = Connection(cluster.redis.url, replicas=1)
        await connection.run("jobs/teams")
        replica.signal(signal.SIGSTOP)
        said = [await register(connection, team) for team in ("first", "second")]
        await connection.close()
        return said

    first, second = asyncio.run(twice())
    assert first.endswith("The change may still take effect.")
    assert second.endswith("Nothing was changed.")
    assert {key.split(":")[1] for key in cluster.redis.keys()} == {"first"}


def test_so_is_one_whose_primary_falls_silent(cluster):
    async def register():
        connection = Connection(cluster.redis.url, 0, timeout=1)
        await connection.run("processes/register_team", 60, team="first", roster=["worker"])
        cluster.redis.signal(signal.SIGSTOP)
        try:
            await connection.run("processes/register_team", team="second", roster=["worker"])
        finally:
            await connection.close()

    with pytest.raises(chordal.RedisUnavailableError, match="may still take effect"):
        asyncio.run(register())


def test_doctor_checks_the_quorum_the_replicas_and_their_persistence(tmp_path, model):
    redis = ReplicatedRedis(tmp_path / "redis", password="shared", sentinel_password="shared")
    cluster = Cluster(tmp_path, model, redis.start()).team(TEAM, CODE)

    def found(level, *words, **variables):
        findings = cluster.cli("doctor", "--json", *words, **variables).json["findings"]
        ours = [each for each in findings if each["check"] in ("redis", "replicas", "sentinels")]
        return " ".join(each["text"] for each in ours if each["level"] == level)

    try:
        assert "2 replicas answered" in found("ok")
        assert (found("warning"), found("error")) == ("", "")
        assert "CHORDAL_REDIS_REPLICAS=1" in found("warning", CHORDAL_REDIS_REPLICAS=0)
        last = redis.sentinels[2]
        short = redis.url.replace(f",{last.host}:{last.port}", "")
        assert "lists 2 of the 3" in found("warning", "--redis", short)
        assert 'no primary named "other"' in found("error", "--redis", f"{redis.url[:-7]}other")

        kept, gone = redis.replicas
        kept.client.config_set("appendonly", "no")
        gone.kill()
        warned = found("warning")
        assert f"Replica {kept.host}:{kept.port} has no append-only persistence" in warned
        assert "If one more server fails, work waits" in warned

        last.kill()
        until(lambda: "None is spare" in found("warning"))
        redis.sentinels[1].kill()
        until(lambda: "no replica takes its place" in found("error"))
    finally:
        cluster.close()
