"""A Redis with an ACL, in cluster mode, or without CONFIG and INFO."""

import contextlib
import json
import re

import pytest

from chordal_cluster.store.redis import access, scripts
from harness.cluster import Cluster
from harness.model import call, finish, steps, subtask
from harness.paths import ROOT
from harness.redis_server import RedisServer
from harness.server import Server
from harness.waiting import free_port, until
from harness.web import EVERY_TASK, fetch, scrape

GUIDE = ROOT / "docs" / "operations.md"
TEAM = """
name: shop
workers:
  agent: {tools: [{use: tools.py:refund, approval: true}]}
  inner: {team: inner}
"""
CODE = """
def refund() -> str:
    return "refunded"

def echo(assignment):
    return "echoed"

plan = lambda job: [{"worker": "echo"}]
"""
INNER = """
name: inner
description: Echoes.
supervisor: {plan: tools.py:plan, merge: collect}
workers:
  echo: {description: Echoes., function: tools.py:echo}
"""


def documented_rules():
    rules = re.search(r"ACL SETUSER chordal on >PASSWORD(.*?)```", GUIDE.read_text(), re.S)[1]
    return rules.replace("TEAM", "shop").split()


@pytest.fixture
def restricted(tmp_path, model):
    model.supervisor = lambda asked: finish()
    model.worker = steps(call("refund"), "Finished.")
    with contextlib.ExitStack() as stack:

        def make(*options, rules=None):
            cluster = Cluster(tmp_path, model, RedisServer(tmp_path / "redis", *options))
            stack.callback(cluster.close)
            if rules:
                cluster.redis.client.execute_command("ACL SETUSER", "chordal", "on", ">it", *rules)
                cluster.url = f"redis://chordal:it@127.0.0.1:{cluster.redis.port}/0"
                cluster.environment["CHORDAL_REDIS_URL"] = cluster.url
            return cluster.team(INNER, CODE, "inner").team(TEAM, CODE)

        yield make


def test_the_documented_acl_is_enough_for_everything(restricted, tmp_path):
    cluster = restricted("--repl-diskless-sync-delay", "0", rules=documented_rules())
    replica = RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(cluster.redis.port))
    cluster.environment["CHORDAL_REDIS_REPLICAS"] = "1"
    cluster.environment["CHORDAL_STORE_URL"] = (tmp_path / "store").as_uri()
    flower, metrics = free_port(), free_port()
    try:
        cluster.spawn("flower", "--port", flower, FLOWER_INSPECT_TIMEOUT=300)
        cluster.spawn("metrics", "--port", metrics)
        _, worker = cluster.start()
        http = Server(cluster).http()
        name = worker.log.partition(" is ready")[0].split()[-1]
        until(lambda: fetch(flower, "/"))
        until(lambda: name in json.loads(fetch(flower, "/api/workers?refresh=1").text))

        plan = [subtask("a", "agent"), subtask("b", "inner")]
        given = {"goal": "Refund.", "plan": plan, "thread": "one", "scope": "someone"}
        job = http.post("/v1/jobs", json=given).json()["id"]
        [request] = until(cluster.client.inbox)
        assert cluster.cli("approve", request.id).status == 0
        assert cluster.cli("watch", job).stdout == "finished\n"
        fork = cluster.cli("fork", job, "--redo", "b", "--json").json["id"]
        assert cluster.wait(fork).state == "done"
        until(lambda: fork in fetch(flower, EVERY_TASK).text)
        assert scrape(metrics)["chordal_redis_replicas"] == 1
        cluster.redis.client.zadd("chordal:shop:ended", {f"chordal:shop:job:{job}": 0})
        until(lambda: cluster.redis.client.hexists("chordal:shop:archived", job))
        assert cluster.cli("backup", tmp_path / "backup").status == 0
        assert http.delete("/v1/scopes/someone").is_success
        assert cluster.cli("doctor").status == 0
        # Celery's sweep of old bindings comes late.
        until(lambda: "cmdstat_zrangebyscore" in cluster.redis.client.info("commandstats"))
    finally:
        replica.kill()
    refused = {each["object"] for each in cluster.redis.client.acl_log(100)}
    assert refused == {"config|get"}


def test_every_command_of_every_script_is_checked_beforehand():
    lua = "".join(file.read_text() for file in scripts.FOLDER.glob("*/*.lua"))
    assert set(re.findall(r"call\('([A-Z]+)'", lua)) <= {
        each[0] for each in access.STORE + access.DUMPS
    }


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (["~*", "resetchannels", "+@all"], "may not run PUBLISH chordal::wake"),
        (["~*", "&*", "+@all", "-xadd"], "may not run XADD"),
    ],
)
def test_a_user_who_lacks_something_is_told_what_and_stores_nothing(restricted, rules, cause):
    cluster = restricted(rules=rules)
    commands = [["submit", "Go."], ["run", "Go."], ["supervisor"], ["worker"], ["doctor"]]
    for process in [cluster.spawn(*words) for words in commands]:
        ran = process.wait()
        assert (ran.status, cause in " ".join((ran.stderr + ran.stdout).split())) == (5, True), ran
        assert "Traceback" not in ran.stderr
    assert cluster.redis.keys() == []
    assert cluster.cli("jobs").status == 0


def test_a_worker_that_may_not_use_its_queue_does_not_start(restricted):
    cluster = restricted(rules=[each for each in documented_rules() if each != "~shop/*"])
    ran = cluster.cli("worker")
    assert (ran.status, "BRPOP shop/inner.echo" in ran.stderr) == (5, True)


@pytest.mark.parametrize("database", [0, 3])
def test_cluster_mode_is_refused_by_name(restricted, database):
    cluster = restricted("--cluster-enabled", "yes")
    url = f"redis://127.0.0.1:{cluster.redis.port}/{database}"
    commands = [["submit", "Go."], ["jobs"], ["worker"], ["doctor"]]
    for process in [cluster.spawn(*words, "--redis", url) for words in commands]:
        ran = process.wait()
        assert (ran.status, "cluster mode" in ran.stderr + ran.stdout) == (5, True), ran
        assert "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("hidden", "unseen"),
    [(["CONFIG"], "appendfsync"), (["CONFIG", "INFO"], "its eviction and persistence")],
)
def test_doctor_says_what_it_could_not_see(restricted, hidden, unseen):
    renamed = [word for each in hidden for word in ("--rename-command", each, "")]
    cluster = restricted("--appendfsync", "no", *renamed)
    found = cluster.cli("doctor", "--json").json["findings"]
    [warning] = [each for each in found if (each["check"], each["level"]) == ("redis", "warning")]
    assert f"could not see {unseen}" in warning["text"]
