"""Threads, forks, schedules and tokens, with payments that were made, cut off or still wait.

Run as a script, it records them with the installed version, as that format's third fixture.
"""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chordal_cluster.store.redis.scripts import FORMAT
from harness.model import call, delegate, finish, subtask
from harness.waiting import until
from migration import stored_jobs

TEAM = """
name: kept
workers:
  clerk:
    tools: [tools.py:post, tools.py:charge, {use: "tools.py:refund", approval: true}]
  book: {function: "tools.py:book", approval: true}
  small: {function: "tools.py:book", approval: "tools.py:never"}
schedules:
  often: {cron: "CRON", goal: Nothing}
"""
CODE = """
def act(tool, to):
    count = mark("paid", f"{tool} {to}")
    if to == "slow":
        hold("go")
    if to == "flaky":
        raise TimeoutError("The bank did not answer.")
    return f"Payment {count}."

def post(to: str) -> str:
    return act("post", to)

def charge(to: str, idempotency_key: str, euros: int = 5) -> str:
    mark("keys", f"{to} {idempotency_key}")
    return act("charge", to)

def refund(to: str, euros: int = 5) -> str:
    return act(f"refund {euros}", to)

def book(assignment):
    return act("book", assignment.input)

def never(assignment):
    return False
"""
YEARLY = TEAM.replace("CRON", "0 0 29 2 *")


def script(model, hold=lambda: None):
    """A goal is a tool or a worker, and whom it pays. With "twice", the call is made again."""

    def supervise(asked):
        goal = re.findall(r"(?m)^Goal: (.*)", asked.prompt)[-1]
        if asked.step or goal == "Nothing":
            return finish("Finished.", success=goal != "Nothing")
        name, to, *_ = goal.split()
        is_worker = name in ("book", "small")
        return delegate(subtask("a", name, input=to) if is_worker else subtask("a", "clerk", goal))

    def work(asked):
        tool, to, *more = asked.prompt.split("\n")[0].split()
        if asked.step == 1 and more:
            hold()
        if asked.step > ("twice" in more):
            return asked.last
        # The default is spelled out, which only the tool's schema can tell.
        return call(tool, to=to, **{} if tool == "post" else {"euros": 5})

    model.supervisor, model.worker = supervise, work


def record(cluster, model):
    gate, jobs = model.gate(), {}
    script(model, gate.wait)
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "2"
    client = cluster.team(TEAM.replace("CRON", "* * * * * *"), CODE).client
    processes = cluster.start()
    until(lambda: client.schedules()[0].state == "failed")
    processes[0].kill(with_children=True)
    client = cluster.team(YEARLY, CODE).client
    cluster.supervisor()

    def paid(count, line):
        until(lambda: cluster.marks("paid").count(line) == count)

    def decide(name, verdict="approve", **how):
        getattr(client, verdict)(cluster.wait(jobs[name]).requests[0].id, **how)

    jobs["paid turn"] = cluster.run("charge ann", thread="paid", scope="ann", id="first").id
    jobs["cancelled turn"] = cluster.submit("charge bob wait", thread="cancelled")
    until(lambda: any("charge bob" in each.prompt and each.step for each in model.by_workers))
    client.cancel(jobs["cancelled turn"])
    jobs["waiting turn"] = cluster.run("refund cy", thread="waiting").id
    jobs["rejected"] = cluster.submit("refund dee")
    decide("rejected", "reject")
    jobs["booked"] = cluster.submit("book eve")
    decide("booked")
    original = cluster.run("post fay").id
    jobs["fork of a deleted job"] = cluster.wait(client.fork(original, redo=["a"]).id).id
    client.delete(original)

    original = cluster.submit("post slow")
    paid(1, "post slow")
    client.cancel(original)
    for name in ("one fork", "other fork"):
        jobs[name] = cluster.wait(client.fork(original).id).id
    jobs["raised"] = cluster.submit("post flaky twice")
    jobs["keyed and cut off"] = cluster.submit("charge slow")
    jobs["booking cut off"] = cluster.submit("book slow")
    decide("booking cut off")
    jobs["small booking cut off"] = cluster.submit("small slow")
    jobs["corrected"] = cluster.run("refund gil").id
    until(lambda: any("flaky" in each.prompt and each.step for each in model.by_workers))
    paid(1, "charge slow")
    paid(2, "book slow")
    for name in ("rejected", "booked"):
        cluster.wait(jobs[name])
    for process in cluster.processes:
        process.kill(with_children=True)
    decide("corrected", arguments={"euros": 4})
    return {
        "jobs": jobs,
        "token": client.token_create("ann", "user", scope="ann", context={"customer": "c"}).token,
        "scheduled": client.schedules()[0].job,
        "keys given": dict(map(str.split, cluster.marks("keys"))),
        "keys": stored_jobs.dump(cluster.redis.client),
    }


if __name__ == "__main__":
    stored_jobs.write_fixture(record, f"format-{FORMAT}-families.json")
