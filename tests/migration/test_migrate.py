"""Who migrates and when, and that a migration may be killed."""

import contextlib
import itertools
import json
import socket
import threading

import pytest
import redis

import chordal
from chordal.local.redis_server import LocalRedis
from chordal_cluster.store.redis.scripts import FORMAT
from harness.server import Server
from migration import interrupted_jobs, stored_jobs

FIXTURES = ["1", "1-interrupted", "2", "2-interrupted", "2-families"]


def test_a_client_of_a_shared_redis_changes_nothing_until_it_is_told_to_migrate(cluster, load):
    job = load("2")["jobs"]["done"]["id"]
    before = cluster.team(stored_jobs.TEAM, stored_jobs.CODE).redis.everything()
    for words in (["status", job], ["jobs"], ["delete", job]):
        ran = cluster.cli(*words, "--json")
        assert (ran.status, ran.json["code"]) == (2, "older_format")
        assert "holds format 2" in ran.stderr and "chordal migrate" in ran.stderr
    assert cluster.redis.everything() == before

    assert cluster.cli("migrate", "--json").json == {"was": 2, "format": FORMAT}
    assert cluster.client.status(job).state == "done"
    before = cluster.redis.everything()
    assert cluster.cli("migrate").stdout == f"The data is already in format {FORMAT}.\n"
    assert cluster.redis.everything() == before


@pytest.mark.parametrize("start", [lambda c: c.supervisor(), lambda c: c.worker(), Server])
def test_each_kind_of_process_migrates_by_itself(cluster, load, start):
    job = load("1")["jobs"]["done"]["id"]
    start(cluster.team(stored_jobs.TEAM, stored_jobs.CODE))
    assert cluster.client.status(job).state == "done"


def test_the_local_cluster_migrates_by_itself_and_drops_copies_that_name_no_scope(cluster, load):
    home = cluster.root / "home"
    old, current = home / "knowledge/0123abcd", home / "knowledge/0123-abcd"
    for each in (old, current):
        each.mkdir(parents=True)
    cluster.team(stored_jobs.TEAM, stored_jobs.CODE)
    local = LocalRedis(home)
    local.hold()
    try:
        job = load("1", redis.Redis.from_url(local.url))["jobs"]["done"]["id"]
        assert cluster.cli("status", job, "--json", CHORDAL_REDIS_URL=None).json["state"] == "done"
    finally:
        local.release()
    assert (old.exists(), current.exists()) == (False, True)


def renew(client, process, seconds):
    client.zadd("chordal::processes", {process: (client.time()[0] + seconds) * 1000 + 999})


@contextlib.contextmanager
def heartbeat(client, process):
    done = threading.Event()

    def beat():
        for seconds in itertools.count(60):
            renew(client, process, seconds)
            if done.wait(0.05):
                return

    renew(client, process, 59)
    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("version", [1, 2])
def test_a_living_older_process_is_named_and_a_killed_one_is_waited_out(cluster, load, version):
    load(f"{version}-interrupted")
    cluster.team(interrupted_jobs.HELPERS, interrupted_jobs.CODE, "helpers")
    client = cluster.team(interrupted_jobs.TEAM, interrupted_jobs.CODE).redis.client
    living, dead = map(bytes.decode, client.zrange("chordal::processes", 0, -1))
    with heartbeat(client, living):
        for command in ("migrate", "worker", "supervisor"):
            ran = cluster.cli(command)
            assert (ran.status, "Traceback" in ran.stderr) == (2, False)
            assert living in ran.stderr and "SIGTERM" in ran.stderr and dead not in ran.stderr
        with pytest.raises(chordal.OldFormatError, match=living):
            cluster.client.migrate()
    assert client.get("chordal::format") == b"%d" % version
    renew(client, living, 2)
    assert cluster.client.migrate().was == version


def test_a_newer_format_is_not_migrated(cluster):
    cluster.redis.client.set("chordal::format", FORMAT + 0.5)
    ran = cluster.cli("migrate", "--json")
    assert (ran.status, ran.json["code"]) == (2, "newer_format")
    assert cluster.redis.keys() == ["chordal::format"]


def migrate_through_relay(cluster, kill_after=None):
    """Runs `chordal migrate`, which is killed as it sends that write. Returns how many it sent."""
    sent, writes = b"", 0
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"redis://127.0.0.1:{listener.getsockname()[1]}/0"
        process = cluster.spawn("migrate", CHORDAL_REDIS_URL=url)
        near, far = (
            listener.accept()[0],
            socket.create_connection(("127.0.0.1", cluster.redis.port)),
        )

    def pass_replies():
        with contextlib.suppress(OSError):
            while data := far.recv(2**20):
                near.sendall(data)

    replies = threading.Thread(target=pass_replies)
    replies.start()
    with near, far:
        while data := near.recv(2**20):
            sent += data
            writes = sent.count(b'"expected":[[') + sent.count(b'"root":"')
            if is_last := kill_after and writes >= kill_after:
                process.kill()
            far.sendall(data)
            if is_last:
                break
        far.shutdown(socket.SHUT_WR)
        replies.join()
    assert process.wait().status == (-9 if kill_after else 0), process.log
    return writes


@pytest.mark.parametrize("name", FIXTURES)
def test_a_migration_that_is_killed_halfway_gives_the_same_when_run_again(cluster, load, name):
    client = cluster.redis.client
    load(name)
    writes = migrate_through_relay(cluster.team(stored_jobs.TEAM, stored_jobs.CODE))
    in_one_go, cut_halfway = stored(client), 0
    for kill_after in {*range(1, writes, writes // 6 + 1), writes - 1}:
        client.flushall()
        load(name)
        migrate_through_relay(cluster, kill_after)
        # Each release refuses a format above its own.
        if float(client.get("chordal::format")) > 2:
            cut_halfway += 1
            with pytest.raises(chordal.OldFormatError, match="in the middle of a migration"):
                cluster.client.jobs()
        assert cluster.client.migrate().format == FORMAT
        assert stored(client) == in_one_go
    assert cut_halfway >= 4


def test_several_processes_may_migrate_at_once(cluster, load):
    client = cluster.redis.client
    load("2-families")
    cluster.client.migrate()
    alone = stored(client)
    client.flushall()
    load("2-families")
    for each in [cluster.spawn("migrate") for _ in range(4)]:
        assert each.wait().status == 0
    assert stored(client) == alone


def stored(client):
    keys = stored_jobs.dump(client).items()
    return {key: dict(value) if kind == "hash" else value for key, (kind, value) in keys}


@pytest.mark.parametrize("lost", ["", ":work:1", ":work:1:journal", ":requests"])
def test_a_job_that_has_lost_a_key_holds_up_no_other(cluster, load, lost):
    jobs = load("2-interrupted")["jobs"]
    assert cluster.redis.client.delete(f"chordal:kept:job:{jobs['waiting']}{lost}")
    cluster.write("team.yaml", "name: kept")
    cluster.client.migrate()
    assert cluster.client.status(jobs["done"]).state == "done"
    with pytest.raises(chordal.DamagedError):
        cluster.client.status(jobs["waiting"])


@pytest.mark.parametrize("entry", ["not JSON", '{"kind": "result"}'])
def test_a_job_that_cannot_be_read_is_named_and_holds_up_no_other(cluster, load, entry):
    jobs = load("2-interrupted")["jobs"]
    cluster.redis.client.rpush(f"chordal:kept:job:{jobs['waiting']}:work:1:journal", entry)
    cluster.write("team.yaml", "name: kept")
    ended = cluster.cli("migrate")
    assert ended.status == 0 and f"Job {jobs['waiting']} cannot be read" in ended.stderr
    assert cluster.client.status(jobs["done"]).state == "done"
    with pytest.raises(chordal.DamagedError):
        cluster.client.status(jobs["waiting"])


def test_format_1s_copy_of_a_plan_is_passed_over(cluster, load):
    job = load("1-interrupted")["jobs"]["done"]
    draft = json.dumps({"kind": "draft", "attempt": 1, "plan": "[]"})
    cluster.redis.client.rpush(f"chordal:kept:job:{job}:work:0:journal", draft)
    cluster.write("team.yaml", "name: kept")
    cluster.client.migrate()
    assert job in cluster.client.report(job)


def test_an_index_that_format_2_left_under_another_name_goes_to_its_owner(cluster, load):
    load("1")
    client = cluster.redis.client
    for key in client.keys("chordal:kept:knowledge:*"):
        client.copy(key, key.replace(b"kept", b"kept/kept", 1))
    client.hset("chordal:kept:knowledge:head", mapping={"owner": "shop/kept", "mark": "theirs"})
    client.hset("chordal:kept/kept:knowledge:head", "owner", "kept")
    parts = len(client.keys("chordal:kept:knowledge:*"))
    cluster.team(stored_jobs.TEAM, stored_jobs.CODE).client.migrate()
    assert [hit.text for hit in cluster.client.search("one")] == ["one"]
    assert client.hget("chordal:shop/kept:knowledge:head", "mark") == b"theirs"
    assert client.hget("chordal:kept:knowledge:head", "owner") == b"kept"
    assert len(client.keys("chordal:shop/kept:*")) == parts
    assert client.keys("chordal:kept/kept:*") == []


def test_erase_finds_what_format_1_kept_under_a_sub_teams_bare_name(cluster, load):
    load("1-interrupted")
    client = cluster.redis.client
    for key in client.keys("chordal:helpers:knowledge:*"):
        client.rename(key, key + b"::ann")
    cluster.team(interrupted_jobs.HELPERS, interrupted_jobs.CODE, "helpers")
    cluster.team(interrupted_jobs.TEAM, interrupted_jobs.CODE).client.migrate()
    assert cluster.client.erase("ann").indexed_files == 1
    assert cluster.client.cache_clear().cache_entries == 1
    assert client.keys("*:knowledge:*") + client.keys("*:cache*") == []
