"""`erase` leaves nothing of a scope, and takes nothing from another."""

import contextlib
import json
import subprocess

import pytest

from chordal_cluster.store.jobs import PAGE
from harness.model import subtask
from harness.proxy import Proxy
from harness.waiting import until
from migration import stored_jobs

TEAM = """
name: shop
memory: true
retention_days: 2
supervisor: {merge: collect}
workers:
  lookup: {function: "tools.py:lookup", cache: true}
  waits: {function: "tools.py:waits"}
  unserved: {function: "tools.py:waits"}
  help: {team: helpers}
"""
HELPERS = """
memory: true
supervisor: {plan: "tools.py:plan", merge: collect}
workers:
  lookup: {function: "tools.py:lookup", cache: true}
"""
CODE = """
def lookup(assignment):
    mark("lookup")
    return f"The address of {assignment.input}"

def waits(assignment):
    mark("waits")
    hold("go")

def plan(job):
    return [{"worker": "lookup", "input": job.input}]
"""


@pytest.fixture
def cluster(cluster):
    cluster.team(HELPERS, CODE, "helpers").team(TEAM, CODE)
    cluster.start("lookup", "waits", "help", "helpers.lookup")
    return cluster


def serve(cluster, name):
    """Runs a job, and fills both indexes, for a customer."""
    cluster.write(f"{name}/both.txt", "Content that every customer has.")
    folder = cluster.write(f"{name}/own.txt", f"A letter from {name}.").parent
    for team in (".", "helpers"):
        cluster.cli("index", folder, "--scope", name, "--team", team)
        assert cluster.cli("search", "letter", "--scope", name, "--team", team, "--json").json
    plan = [subtask("a", "lookup", input=name), subtask("b", "help", input=name)]
    return cluster.run(f"Serve {name}", plan=plan, scope=name, workspace=folder)


def in_redis(cluster):
    redis = cluster.redis.client
    queues = [redis.lrange(key, 0, -1) for key in redis.keys("shop*")]
    return json.dumps(stored_jobs.dump(redis)) + str(queues)


def on_disk(cluster, name):
    search = ["grep", "-rls", name, cluster.root / "home", cluster.root / "tmp"]
    return subprocess.run(search, capture_output=True).stdout.split()


def test_erase_leaves_nothing_of_a_scope_even_if_its_jobs_were_running(cluster):
    gone, kept = serve(cluster, "zelda"), serve(cluster, "yorick")
    cluster.client.delete(gone.id)
    plan = [subtask("a", "waits", input="zelda"), subtask("for-zelda", "unserved")]
    running = cluster.submit(plan=plan, scope="zelda", workspace=cluster.folder / "zelda")
    until(lambda: cluster.marks("waits") and cluster.redis.client.llen("shop.unserved"))
    assert on_disk(cluster, "zelda")
    assert cluster.cli("erase", "--scope", "zelda").status == 2
    assert cluster.client.status(running).state == "running"

    # From another machine, so that it is the workers that drop their copies.
    erase = "erase", "--scope", "zelda", "--yes", "--json"
    said = cluster.cli(*erase, CHORDAL_HOME=cluster.root / "other").json
    assert (said["jobs"], said["cache_entries"], said["indexed_files"]) == (1, 2, 4)
    assert "zelda" not in in_redis(cluster)
    assert running not in in_redis(cluster)
    until(lambda: not on_disk(cluster, "zelda"))
    until(lambda: len([*(cluster.root / "home/knowledge").glob("*/")]) == 2)
    assert cluster.cli(*erase).json["jobs"] == 0

    cluster.client.export(kept.id, cluster.root / "out")
    assert [*(cluster.root / "out").rglob("both.txt")]
    assert len(cluster.client.memory_list(scope=kept.scope)) == 2
    assert cluster.client.search("letter", scope=kept.scope)
    assert serve(cluster, kept.scope).subtasks[0].cached
    assert not serve(cluster, "zelda").subtasks[0].cached


@pytest.mark.parametrize("lost", ["", ":family", ":work:0"])
def test_a_damaged_job_is_erased_too(cluster, lost):
    job = serve(cluster, "zelda")
    assert cluster.redis.client.delete(f"chordal:shop:job:{job.id}{lost}")
    cluster.client.erase("zelda")
    assert "zelda" not in in_redis(cluster)


def test_the_index_of_a_sub_team_that_was_dropped_is_erased_too(cluster):
    serve(cluster, "zelda")
    cluster.team(TEAM.replace("  help: {team: helpers}", ""), CODE).client.erase("zelda")
    assert "zelda" not in in_redis(cluster)
    until(lambda: not [*(cluster.root / "home/knowledge").glob("*/")])


def test_an_erase_that_is_cut_off_can_be_run_again(cluster):
    oldest = serve(cluster, "zelda")
    cluster.processes[0].kill()  # The supervisor, which need not plan the others.
    for _ in range(PAGE):
        cluster.submit(plan=[subtask("a", "unserved", input="zelda")], scope="zelda")
    with contextlib.closing(Proxy(cluster.redis.port)) as proxy:
        proxy.hold_replies_after(oldest.id.encode())
        url = f"redis://127.0.0.1:{proxy.port}/0"
        process = cluster.spawn("erase", "--scope", "zelda", "--yes", "--redis", url)
        until(lambda: proxy.is_holding)
        process.kill()
    assert [job.id for job in cluster.client.jobs()] == [oldest.id]
    assert cluster.cli("erase", "--scope", "zelda", "--yes").status == 0
    assert "zelda" not in in_redis(cluster)


def test_cache_entries_keep_to_the_retention_and_are_cleared_by_scope_or_all(cluster):
    def cached(scope):
        return cluster.run(plan=[subtask("a", "lookup")], scope=scope).subtasks[0].cached

    assert [cached(scope) for scope in ("a", "b", None, "a")] == [False, False, False, True]
    lasts = [cluster.redis.client.ttl(key) for key in cluster.redis.keys() if ":cache" in key]
    assert [0 < seconds <= 2 * 86_400 for seconds in lasts] == [True] * 3
    assert cluster.cli("--json", "cache", "clear", "--scope", "a").json["cache_entries"] == 1
    assert [cached(scope) for scope in ("a", "b", None)] == [False, True, True]
    assert "Removed 3 cached results" in cluster.cli("cache", "clear").stdout
    assert not cached("b")
