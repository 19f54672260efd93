"""Jobs that a version left in the middle: cut off, in a sub-team, or with a verdict not yet read.

Run as a script, it records them with the installed version, as that format's second fixture.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chordal_cluster.store.redis.scripts import FORMAT
from harness.model import call, steps, subtask
from harness.waiting import until
from migration import stored_jobs

TEAM = """
name: kept
supervisor: {merge: collect}
workers:
  clerk: {tools: [tools.py:post, {use: "tools.py:pay", approval: true}]}
  help: {team: helpers}
"""
HELPERS = """
memory: true
supervisor: {plan: "tools.py:plan", merge: collect}
workers:
  lookup: {function: "tools.py:lookup", cache: true}
"""
CODE = """
def post() -> str:
    mark("post")
    hold("go")
    return "posted"

def pay() -> str:
    return f"payment {mark('pay')}"

def plan(job):
    return [{"worker": "lookup", "input": job.input}]

def lookup(assignment):
    mark("lookup")
    if assignment.input == "slow":
        hold("go")
    return assignment.input
"""


def script(model):
    model.worker = steps(lambda asked: call(asked.prompt.split()[0]), lambda asked: asked.last)


def ask_helpers(text):
    return [subtask("a", "help", input=text)]


def record(cluster, model):
    script(model)
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "2"
    cluster.team(HELPERS, CODE, "helpers").team(TEAM, CODE).start()
    cluster.cli("index", cluster.write("notes.txt", "Notes of the helpers."), "--team", "helpers")
    jobs = {"done": cluster.run(plan=ask_helpers("quick")).id}
    for name in ("rejected", "waiting"):
        jobs[name] = cluster.run(plan=[subtask("a", "clerk", "pay")]).id
    jobs["cut off"] = cluster.submit(plan=[subtask("a", "clerk", "post")])
    jobs["in a sub-team"] = cluster.submit(plan=ask_helpers("slow"))
    until(lambda: cluster.marks("post") and len(cluster.marks("helpers/lookup")) == 2)
    for process in cluster.processes:
        process.kill(with_children=True)
    cluster.client.reject(cluster.client.status(jobs["rejected"]).requests[0].id)
    return {"jobs": jobs, "keys": stored_jobs.dump(cluster.redis.client)}


if __name__ == "__main__":
    stored_jobs.write_fixture(record, f"format-{FORMAT}-interrupted.json")
