"""Teams on one Redis share nothing, and old and new versions of a team work side by side."""

import json
import subprocess
import sys

from harness.model import call, steps, subtask
from harness.waiting import until

TOP = """
name: NAME
supervisor: {merge: collect}
workers:
  help: {team: helpers}
"""
HELPERS = """
memory: true
supervisor: {plan: "tools.py:plan", merge: collect}
workers:
  clerk: {function: "tools.py:whose", cache: true}
"""
HELPING = """
def plan(job):
    return [{"worker": "clerk", "input": job.input}]

def whose(assignment):
    return "NAME"
"""
OLD = """
name: shop
supervisor: {merge: collect}
workers:
  agent: {tools: [tools.py:look]}
  echo: {function: "tools.py:echo"}
"""
NEW = OLD + '  extra: {function: "tools.py:echo"}\n'
CODE = """
def echo(assignment):
    return assignment.input

def look() -> str:
    return "looked"

def pay() -> str:
    return "paid"
"""


def write_teams(cluster):
    for name in ("sales", "legal"):
        cluster.team(TOP.replace("NAME", name), folder=name)
        cluster.team(HELPERS, HELPING.replace("NAME", name), folder=f"{name}/helpers")


def test_sub_teams_of_one_name_share_no_code_cache_memory_or_index(cluster):
    write_teams(cluster)
    for name in ("sales", "legal"):
        cluster.use(cluster.folder / name).start()
        cluster.cli(
            "index", cluster.write(f"{name}.md", f"Rules of {name}."), "--team", f"{name}/helpers"
        )
    plan = [subtask(f"s{n}", "help", input=n) for n in range(10)]
    for name in ("sales", "legal"):
        assert cluster.use(cluster.folder / name).run(plan=plan).answer == [[name]] * 10
        assert len(cluster.client.memory_list()) == 10
        hits = cluster.use(cluster.folder / name / "helpers").client.search("rules")
        assert [hit.text for hit in hits] == [f"Rules of {name}."]


def test_a_process_that_is_given_a_sub_teams_folder_serves_it_for_its_own_team_only(cluster):
    write_teams(cluster)
    cluster.worker("--team", "sales/helpers")
    jobs = {}
    for name in ("sales", "legal"):
        cluster.use(cluster.folder / name).start("help")
        jobs[name] = cluster.submit(plan=[subtask("a", "help")])
    blocked = ["It waits for a process to serve legal/helpers.clerk."]
    until(lambda: cluster.client.status(jobs["legal"]).blocked == blocked)
    assert cluster.use(cluster.folder / "sales").wait(jobs["sales"]).answer == [["sales"]]


def test_a_job_that_names_a_new_worker_waits_for_the_new_team(cluster):
    cluster.team(OLD, CODE).start()
    job = cluster.team(NEW, CODE).submit(plan=[subtask("a", "extra", input=1)])
    until(lambda: cluster.client.status(job).blocked)
    assert "newer team, which has shop.extra" in cluster.cli("status", job).stdout
    assert cluster.run(plan=[subtask("a", "echo", input=2)]).answer == [2]

    cluster.supervisor()
    until(lambda: "serve shop.extra" in "".join(cluster.client.status(job).blocked))
    # By then the old supervisor has looked at the unclaimed message too.
    checks = f"chordal:shop:job:{job}:work:1", "checks"
    until(lambda: int(cluster.redis.client.hget(*checks) or 0) > 2)
    cluster.worker()
    done = cluster.wait(job)
    assert (done.answer, done.blocked) == ([1], [])


def test_a_worker_that_a_newer_team_has_dropped_fails_the_job(cluster):
    job = cluster.team(NEW, CODE).submit(plan=[subtask("a", "extra")])
    cluster.team(OLD, CODE).start()
    assert '"extra"' in cluster.wait(job).error


def test_an_approved_call_of_a_new_tool_waits_for_a_worker_that_has_it(cluster, model):
    model.worker = steps(call("pay"), lambda asked: asked.results[0])
    cluster.write("old/team.yaml", OLD)
    cluster.write("old/tools.py", CODE)
    cluster.supervisor("--team", "old")
    team = OLD.replace("look]", 'look, {use: "tools.py:pay", approval: true}]')
    newer = cluster.team(team, CODE).worker()
    job = cluster.run(plan=[subtask("a", "agent")])
    newer.kill()
    cluster.worker("--team", "old")
    cluster.client.approve(job.requests[0].id)
    until(lambda: "shop.agent:pay" in "".join(cluster.client.status(job.id).blocked))
    cluster.worker()
    assert cluster.wait(job.id).answer == ["paid"]


def test_a_journal_entry_of_an_unknown_kind_is_left_for_a_process_that_reads_it(cluster):
    cluster.team(OLD, CODE).supervisor()
    job = cluster.submit(plan=[subtask("a", "agent")])
    journal = f"chordal:shop:job:{job}:work:1:journal"
    cluster.redis.client.rpush(journal, json.dumps({"kind": "from_the_future"}))
    cluster.worker()
    until(lambda: "newer Chordal" in "".join(cluster.client.status(job).blocked))
    assert cluster.run(plan=[subtask("a", "echo", input=2)]).answer == [2]
    assert sum(queue.busy for queue in cluster.client.workers()) == 0

    cluster.redis.client.delete(journal)
    cluster.worker()
    (done,) = cluster.wait(job).subtasks
    assert (done.state, done.attempts) == ("done", 1)


def test_team_code_can_wait_for_a_task_of_the_users_own_celery(cluster):
    url = cluster.redis.url.removesuffix("/0") + "/1"
    own = f"""
        from celery import Celery, shared_task

        app = Celery("own", broker="{url}", backend="{url}")

        @shared_task(name="double")
        def double(number):
            return 2 * number
    """
    cluster.write("own.py", own)
    code = "import own\ndef echo(assignment):\n    return own.double.delay(21).get(timeout=50)"
    cluster.team(OLD, CODE + code).start("echo")
    command = [sys.executable, "-m", "celery", "-q", "-A", "own", "worker", "--pool", "solo"]
    with subprocess.Popen(command, cwd=cluster.folder) as theirs:
        try:
            assert cluster.run(plan=[subtask("a", "echo")]).answer == [42]
        finally:
            theirs.kill()
