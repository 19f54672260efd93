"""Redis restarts, fills up or is out of reach, and messages are lost or doubled."""

import shutil
import time

import psutil
import pytest

import chordal
from harness.model import call, finish, steps, subtask
from harness.proxy import Proxy
from harness.waiting import free_port, until

TEAM = """
name: rough
workers:
  agent: {tools: [tools.py:refund]}
  counts: {function: "tools.py:counts"}
"""
CODE = """
def refund() -> str:
    mark("refund")
    hold("refund")
    return "refunded"

def counts(assignment):
    mark("counts", assignment.instruction)
    hold("counts")
    return "x" * (assignment.input or 1)
"""


@pytest.fixture
def cluster(cluster, model):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "2"
    model.supervisor = lambda asked: finish()
    model.worker = steps(call("refund"), "Finished.")
    return cluster.team(TEAM, CODE)


def test_a_job_and_its_watchers_ride_out_a_redis_that_is_down_past_the_lease(cluster, model):
    cluster.start()
    job = cluster.submit(plan=[subtask("a", "agent"), subtask("b", "agent", after=["a"])])
    watcher = cluster.spawn("watch", job)
    until(lambda: cluster.marks("refund") and "started" in watcher.log)
    cluster.redis.kill()
    cluster.release("refund")
    time.sleep(3)
    cluster.redis.start()

    assert watcher.wait().stdout == "finished\n"
    assert [each.crashes for each in cluster.wait(job).subtasks] == [0, 0]
    assert (len(cluster.marks("refund")), len(model.asked)) == (2, 5)


def test_a_worker_that_is_cut_off_loses_its_work_and_rejoins_later(cluster):
    proxy = Proxy(cluster.redis.port)
    cluster.supervisor()
    cluster.worker(CHORDAL_REDIS_URL=f"redis://127.0.0.1:{proxy.port}/0")
    job = cluster.submit(plan=[subtask("a", "counts")])
    until(lambda: cluster.marks("counts"))
    proxy.cut()
    until(lambda: cluster.events(job, "crash"))
    cluster.release("counts")
    proxy.mend()

    assert cluster.wait(job).state == "done"
    assert len(cluster.events(job, "subtask_done")) == 1
    proxy.close()


def remember(redis):
    """Returns what makes it lose all that is written from now on."""
    log, earlier = redis.folder / "appendonlydir", redis.folder / "earlier"

    def copy(source, target):
        redis.kill()
        shutil.copytree(source, target, dirs_exist_ok=True)
        redis.start()

    copy(log, earlier)
    return lambda: copy(earlier, log)


def test_a_call_whose_end_redis_has_lost_is_charged_and_holds_no_budget(cluster, model):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "600"
    gate = model.gate()
    model.worker = steps(lambda asked: gate.wait() and call("refund"), "Finished.")
    cluster.start()
    job = cluster.submit(plan=[subtask("a", "agent")])
    until(lambda: model.asked)
    go_back = remember(cluster.redis)
    gate.set()
    until(lambda: cluster.marks("refund"))
    go_back()
    cluster.release("refund")
    assert cluster.wait(job).usage.lost_requests == 1


def test_a_job_goes_on_although_redis_has_lost_the_end_of_a_lease(cluster):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "600"
    cluster.start()
    job = cluster.submit(plan=[subtask("a", "counts")])
    until(lambda: cluster.marks("counts"))
    go_back = remember(cluster.redis)
    cluster.release("counts")
    assert cluster.wait(job).state == "done"

    go_back()
    assert cluster.wait(job).state == "done"
    assert len(cluster.marks("counts")) == 2


def test_a_side_effect_does_not_start_on_a_reply_that_is_older_than_its_lease(cluster, model):
    proxy = Proxy(cluster.redis.port)
    cluster.release("refund")
    cluster.supervisor()
    proxy.hold_replies_after(b"tool_started")
    worker = cluster.worker(CHORDAL_REDIS_URL=f"redis://127.0.0.1:{proxy.port}/0")
    job = cluster.submit(plan=[subtask("a", "agent")])
    until(lambda: proxy.is_holding and cluster.events(job, "tool_started"))
    for each in (heartbeat := psutil.Process(worker.pid).children()):
        each.suspend()
    until(lambda: cluster.events(job, "crash"))
    for each in heartbeat:
        each.resume()
    proxy.released.set()

    assert [each.kind for each in cluster.wait(job).requests] == ["escalation"]
    assert cluster.marks("refund") == []
    proxy.close()


def test_messages_that_vanish_are_sent_again(cluster, model):
    cluster.release("counts")
    supervisor = cluster.supervisor()
    job = cluster.submit(plan=[subtask(name, "counts") for name in "ab"])
    until(lambda: cluster.redis.client.llen("rough.counts") == 1)
    supervisor.kill()
    assert cluster.redis.client.rpop("rough.counts")
    supervisor = cluster.supervisor()
    until(lambda: cluster.redis.client.llen("rough.counts") >= 1)
    supervisor.kill()

    cluster.worker()
    until(lambda: cluster.redis.client.llen("rough.supervisor") == 1)
    assert cluster.redis.client.delete("rough.supervisor")
    cluster.supervisor()
    assert cluster.wait(job).state == "done"
    assert (sorted(cluster.marks("counts")), len(model.asked)) == (["Do a.", "Do b."], 1)


def test_when_every_message_comes_twice_each_subtask_and_merge_happens_once(cluster, model):
    cluster.team(
        TEAM,
        CODE
        + """
from kombu.transport.redis import Channel

def twice(self, queue, message, _put=Channel._put, **how):
    mark("sent", queue)
    _put(self, queue, message, **how)
    twin = message["properties"] | {"delivery_tag": message["properties"]["delivery_tag"] + "-2"}
    _put(self, queue, message | {"properties": twin}, **how)

Channel._put = twice
plan = lambda job: [{"worker": "counts", "id": n, "after": [n // 2][:n]} for n in range(12)]
""",
    )
    cluster.write("team.yaml", TEAM + 'supervisor: {plan: "tools.py:plan"}')
    cluster.release("counts")
    cluster.start()
    cluster.worker()
    job = cluster.run()

    assert {"rough.counts", "rough.supervisor"} <= set(cluster.marks("sent"))
    assert (job.state, job.rounds) == ("done", 1)
    assert (len(cluster.marks("counts")), len(model.asked)) == (12, 1)


def test_the_chord_itself_sends_the_merge(cluster):
    cluster.release("counts")
    supervisor = cluster.supervisor()
    cluster.submit(plan=[subtask("a", "counts", input="bad"), subtask("b", "counts", after=["a"])])
    cluster.write("team.yaml", TEAM.replace('counts"}', 'counts", tries: 1}'))
    until(lambda: cluster.redis.client.llen("rough.counts") == 1)
    supervisor.kill()
    cluster.worker()
    [message] = until(lambda: cluster.redis.client.lrange("rough.supervisor", 0, -1))
    assert b"chordal.merge" in message
    assert b"application/json" in message


def test_a_full_redis_refuses_new_jobs_and_damages_none(cluster):
    cluster.start()
    job = cluster.submit(plan=[subtask("a", "counts", input=3_000_000), subtask("b", "counts")])
    until(lambda: len(cluster.marks("counts")) == 2)
    # Redis shrinks its idle clients' buffers, which without ballast can free a tenth of its memory.
    cluster.redis.client.setrange("ballast", 40_000_000, "x")
    used = cluster.redis.client.info("memory")["used_memory"]
    cluster.redis.client.config_set("maxmemory", int(used * 1.02))

    refused = cluster.cli("submit", "Another.")
    assert (refused.status, "out of memory" in refused.stderr) == (5, True)
    cluster.release("counts")
    until(lambda: set(cluster.states(job).values()) == {"done"})
    with pytest.raises(chordal.RedisFullError):
        cluster.submit()

    cluster.redis.client.config_set("maxmemory", 0)
    done = cluster.wait(job)
    assert (done.state, len(done.subtasks[0].output)) == ("done", 3_000_000)
    assert (len(cluster.marks("counts")), len(cluster.client.jobs())) == (2, 1)


def test_doctor_warns_of_eviction_and_of_no_persistence(cluster):
    assert not {"evicts", "persistence,"} & set(cluster.cli("doctor").stdout.split())
    cluster.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    cluster.redis.client.config_set("appendonly", "no")
    assert {"evicts", "persistence,"} <= set(cluster.cli("doctor").stdout.split())


def test_doctor_does_not_count_processes_whose_machines_died(cluster):
    for process in cluster.start():
        process.kill(with_children=True)
    until(lambda: "No worker is on rough.agent" in cluster.cli("doctor").stdout)


def test_a_revocation_whose_reply_is_lost_is_reported_as_done(cluster):
    proxy = Proxy(cluster.redis.port)
    cluster.client.token_create("leaked", "viewer")
    proxy.hold_replies_after(b"leaked")
    url = f"redis://127.0.0.1:{proxy.port}/0"
    revoking = cluster.spawn("token", "revoke", "leaked", "--redis", url)
    until(lambda: proxy.is_holding)
    assert (cluster.client.token_list(), revoking.alive) == ([], True)
    proxy.cut()
    proxy.mend()
    proxy.released.set()
    assert (revoking.wait().status, proxy.triggers) == (0, 2)
    proxy.close()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (
            "redis://127.0.0.1:PORT?sentinel_password=hunter22",
            "unknown option, 'sentinel_password'",
        ),
        ("redis+sentinel://127.0.0.1:PORT/a?sentinel_pasword=hunter22", "'sentinel_pasword'"),
        ("redis+sentinel://127.0.0.1:PORT/a&sentinel_password=hunter22", "cannot be read"),
        ("redis+sentinel://127.0.0.1:PORT/a?password=x@hunter22", "and no Sentinel"),
        ("redis://127.0.0.1:PORT,127.0.0.1:PORT/a", "redis+sentinel://"),
        ("redis://:hunter22@127.0.0.1:PORT", "it has no password"),
        ("rediss://127.0.0.1:PORT?ssl_ca_certs=missing.pem", "names no file: missing.pem"),
        ("rediss://127.0.0.1:PORT", "if the server uses TLS"),
    ],
)
def test_a_mistaken_url_gets_its_cause_and_shows_no_password(cluster, url, cause):
    ran = cluster.cli("submit", "Go.", "--redis", url.replace("PORT", str(cluster.redis.port)))
    assert (ran.status in (2, 5), cause in ran.stderr) == (True, True), ran.stderr
    assert "hunter22" not in ran.stderr


def test_a_redis_out_of_reach_is_status_5_and_its_password_is_not_shown(cluster):
    url = f"redis://:hunter22@127.0.0.1:{free_port()}/0"
    commands = [["jobs"], ["submit", "Go."], ["status", "abc"], ["doctor"], ["worker"]]
    for process in [cluster.spawn(*words, "--json", "--redis", url) for words in commands]:
        ran = process.wait()
        assert ran.status == 5
        assert ran.json
        assert "hunter22" not in ran.stdout + ran.stderr
        assert "Traceback" not in ran.stderr


def test_a_newer_format_is_refused_and_left_as_it_is(cluster):
    job = cluster.submit()
    cluster.redis.client.set("chordal::format", 99)
    before = cluster.redis.everything()
    for words in (["status", job], ["submit", "Go."], ["cancel", job], ["supervisor"]):
        ran = cluster.cli(*words)
        assert (ran.status, "Upgrade Chordal" in ran.stderr) == (2, True)
    assert cluster.redis.everything() == before
