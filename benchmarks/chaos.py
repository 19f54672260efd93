"""Runs jobs while it kills and freezes workers, supervisors and Redis at random.

The model is scripted. Its calls are counted at its server, and side effects in a file.
"""

import argparse
import json
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.with_name("tests")))

from harness.cluster import Cluster
from harness.model import Model, call, delegate, finish, subtask

LEASE_SECONDS = 2
TEAM = """
name: chaos
workers:
  clerk:
    tools:
      - {use: "tools.py:square", repeatable: true}
      - tools.py:pay
      - tools.py:book
"""
CODE = """
def square(n: int) -> int:
    time.sleep(0.05)
    return n * n

def pay(to: str) -> str:
    'Cannot be repeated safely.'
    mark("paid", to)
    time.sleep(0.1)
    return "paid"

def book(to: str, idempotency_key: str) -> str:
    'A service that honours its key: only a second key would book twice.'
    mark("booked", f"{to} {idempotency_key}")
    time.sleep(0.05)
    return "booked"
"""
# Each subtask squares its own number and adds its dependencies' results.
AFTER = {"a": [], "b": [], "c": ["a", "b"], "d": ["c"], "e": ["a", "d"]}


def right_answer(job):
    values = {}
    for position, (name, after) in enumerate(AFTER.items()):
        values[name] = (job + position) ** 2 + sum(values[each] for each in after)
    return str(values["e"])


def supervise(asked):
    time.sleep(0.15)
    job = int(re.search(r"Job (\d+)", asked.prompt)[1])
    if asked.step == 2:
        return finish("", include=["e"])
    return delegate(
        *(
            subtask(name, "clerk", f"{job}{name} {job + position}", after=after)
            for position, (name, after) in enumerate(AFTER.items())
            if (name == "e") == (asked.step == 1)
        )
    )


def work(asked):
    time.sleep(0.15)
    name, number = asked.prompt.split()[:2]
    if asked.step == 0:
        return [call("square", n=int(number)), call("book", to=name)]
    if asked.step == 1:
        return call("pay", to=name)
    earlier = re.findall(r'Result of "\w":\n(\d+)', asked.prompt)
    return str(int(asked.results[0]) + sum(map(int, earlier)))


class Havoc:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.roles = ["supervisor", "supervisor", "worker", "worker", "worker"]
        self.members = [cluster.spawn(role) for role in self.roles]
        cluster.ready(*self.members)
        self.thaws = []
        self.done = Counter()

    def strike(self):
        target = self.random.choice(["worker"] * 3 + ["supervisor"] * 2 + ["redis"])
        how = self.random.choice(["kill", "kill", "freeze"])
        self.done[f"{how} {target}"] += 1
        if target == "redis":
            victim = self.cluster.redis
        else:
            place = self.random.choice([n for n, role in enumerate(self.roles) if role == target])
            victim = self.members[place]
        if how == "freeze":
            victim.signal(signal.SIGSTOP)
            self.thaws.append(
                (time.monotonic() + self.random.uniform(0.3, 2) * LEASE_SECONDS, victim)
            )
        elif target == "redis":
            victim.kill()
            time.sleep(self.random.uniform(0, 1.5))
            victim.start()
        else:
            victim.kill(with_children=self.random.random() < 0.5)
            self.members[place] = self.cluster.spawn(target)

    def tend(self):
        for thaw in [each for each in self.thaws if each[0] < time.monotonic()]:
            thaw[1].signal(signal.SIGCONT)
            self.thaws.remove(thaw)
        for place, member in enumerate(self.members):
            # One that starts while Redis is away gives up, and its service manager tries again.
            if not member.alive:
                self.done["restart after an exit"] += 1
                self.members[place] = self.cluster.spawn(self.roles[place])

    @property
    def redis_is_frozen(self):
        return any(victim is self.cluster.redis for _, victim in self.thaws)


def play_operator(cluster, havoc, asked):
    """Looks in the bank's own record before answering for a payment that was cut off."""
    if havoc.thaws:
        return  # A frozen worker may yet wake and pay.
    for request in cluster.client.inbox():
        asked.append(request.id)
        if request.arguments["to"] in cluster.marks("paid"):
            cluster.client.answer(request.id, "paid")
        else:
            cluster.client.approve(request.id)


def repeated_journaled_calls(model):
    """Steps for which the server was shown two different replies of its own.

    Each reply has fresh call ids, and comes back in a request only once it has been journaled.
    """
    replies = {}
    for asked in model.asked:
        given = [json.dumps(m) for m in asked.body["messages"] if m["role"] == "assistant"]
        for step, reply in enumerate(given):
            replies.setdefault((asked.prompt, step), set()).add(reply)
    return sum(len(each) - 1 for each in replies.values())


def run(folder, jobs, faults, seed):
    model = Model()
    model.supervisor, model.worker = supervise, work
    cluster = Cluster(folder, model).team(TEAM, CODE)
    cluster.environment["CHORDAL_LEASE_SECONDS"] = str(LEASE_SECONDS)
    try:
        began, havoc, asked = time.monotonic(), Havoc(cluster, seed), []
        ids = {}

        def pass_time(seconds):
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                havoc.tend()
                play_operator(cluster, havoc, asked)
                time.sleep(0.1)

        for fault in range(1, faults + 1):
            while havoc.redis_is_frozen:
                pass_time(0.1)
            for number in range(len(ids), jobs * fault // faults):
                ids[number] = cluster.submit(f"Job {number}", id=str(number))
            pass_time(havoc.random.uniform(0.3, 1.2))
            havoc.strike()
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and (
            havoc.thaws or not all(job.ended for job in cluster.client.jobs(last=None))
        ):
            pass_time(0.3)
        return figures(cluster, model, ids) | {
            "cut-off payments put to a person": len(asked),
            "faults": dict(sorted(havoc.done.items())),
            "seconds": round(time.monotonic() - began),
        }
    finally:
        cluster.close()
        model.close()


def figures(cluster, model, ids):
    ended = {number: cluster.client.status(job) for number, job in ids.items()}
    done = {number: job for number, job in ended.items() if job.state == "done"}
    paid = Counter(cluster.marks("paid"))
    booked = Counter(line.split()[0] for line in set(cluster.marks("booked")))
    wanted = [f"{number}{name}" for number in done for name in AFTER]
    needed = len(ids) * (3 + 3 * len(AFTER))
    in_flight = sum(job.usage.lost_requests for job in ended.values())
    return {
        "jobs": len(ids),
        "jobs lost": len(ids) - len(done),
        "wrong answers": sum(job.answer != right_answer(number) for number, job in done.items()),
        "repeated side effects": sum(n - 1 for n in [*paid.values(), *booked.values()]),
        "missing side effects": sum(not (paid[each] and booked[each]) for each in wanted),
        "journaled calls repeated": repeated_journaled_calls(model),
        "calls beyond those lost in flight": max(len(model.asked) - needed - in_flight, 0),
        "model calls needed": needed,
        "model calls made": len(model.asked),
        "subtasks recovered": sum(s.crashes > 0 for job in ended.values() for s in job.subtasks),
        "errors": sorted(
            {s.error or "" for job in ended.values() for s in [job, *job.subtasks]} - {""}
        )[:5],
    }


MUST_BE_ZERO = [
    "jobs lost",
    "wrong answers",
    "repeated side effects",
    "missing side effects",
    "journaled calls repeated",
    "calls beyond those lost in flight",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--faults", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = run(Path(scratch), options.jobs, options.faults, options.seed)
    print(json.dumps(found, indent=2))
    sys.exit(any(found[name] for name in MUST_BE_ZERO))
