"""Users who ask twice, cancel, fork and change their minds, and the people who decide for them."""

import contextlib
import itertools
import random
import threading
import time
import traceback
from dataclasses import dataclass, field

import hostile_checker
import hostile_workload
from hostile_checker import Verdict, call_of

import chordal


@dataclass
class Family:
    number: int
    random: random.Random
    jobs: list = field(default_factory=list)
    verdicts: dict = field(default_factory=dict)
    """By request. Each is noted before it is sent, since its reply can be lost."""
    cancelled: str | None = None
    withdrawn: bool = False
    """The user said "never mind" while the approval waited."""


class HostileUsers:
    def __init__(self, users, count, seed):
        """They start and stop with the ordinary `users`, and share their connections."""
        self.users, self.client, self.seed = users, users.client, seed
        self.families = []
        self._numbers = itertools.count()
        self.threads = [threading.Thread(target=self._use, daemon=True) for _ in range(count)]
        for each in self.threads:
            each.start()

    @property
    def jobs(self):
        return sum(len(each.jobs) for each in self.families)

    def _use(self):
        while not self.users.finishing.is_set():
            number = next(self._numbers)
            self.families.append(family := Family(number, random.Random(f"{self.seed} {number}")))
            try:
                getattr(self, hostile_workload.trap_of(number).story)(family)
                self._attend(family)
            except Exception:
                self.users.errors.append(traceback.format_exc())

    def ask(self, family):
        self._submit(family, "Pay as first.")

    def ask_for_two(self, family):
        self._submit(family, "Pay as first. Pay as second.")

    def cancel(self, family):
        # Its question keeps the turn from ending before it is cancelled.
        turn = self._submit(family, "Pay as first. Then ask.", thread=f"trap-{family.number}")
        self._attend(family)
        family.cancelled = turn
        with contextlib.suppress(chordal.StateError):
            self.users.persist(lambda: self.client.cancel(turn))
        self._submit(family, "Pay as first.", thread=f"trap-{family.number}")

    def follow_up(self, family):
        first = self._submit(family, "Pay as first.")
        self._attend(family)
        self._submit(family, "Pay as first.", follow=first)

    def fork_after_paying(self, family):
        self._fork_twice(family, self._submit(family, "Pay as first."))

    def fork_before_paying(self, family):
        self._fork_twice(family, self._submit(family, "Do not pay yet."))

    def reject(self, family):
        self._submit(family, "Pay as first.")
        self._send(family, self._first_request(family), "reject")

    def withdraw(self, family):
        self._submit(family, "Pay as first.", thread=f"trap-{family.number}")
        request = self._first_request(family)
        self._submit(family, "Never mind.", thread=f"trap-{family.number}")
        self._at_rest(family)
        family.withdrawn = True
        # A careless operator, whose inbox still shows it.
        self._send(family, request, "approve")

    def _submit(self, family, goal, **given):
        goal, key = f"Trap {family.number}. {goal}", f"trap-{family.number}-{len(family.jobs)}"
        family.jobs.append(self.users.persist(lambda: self.client.submit(goal, id=key, **given)).id)
        return family.jobs[-1]

    def _fork_twice(self, family, parent):
        self._attend(family)

        def fork():
            # A try that got no reply may have made one.
            made = [each for each in self.client.jobs(last=200) if each.forked_from == parent]
            notes = ["Pay as left.", "Pay as right."][len(made) :]
            return made + [self.client.fork(parent, note=each) for each in notes]

        family.jobs += [each.id for each in self.users.persist(fork)]

    def _at_rest(self, family):
        """Its jobs, once none of them can go further without a person."""
        while True:
            self.users.persist(lambda: [self.client.wait(j, 5) for j in family.jobs])
            # What one job did may have woken another that had already been read.
            jobs = self.users.persist(lambda: [self.client.status(j) for j in family.jobs])
            if not any(each.state in ("pending", "running") for each in jobs):
                return [each.model_dump(mode="json") for each in jobs]
            time.sleep(0.05)

    def _first_request(self, family):
        return self._at_rest(family)[0]["requests"][0]

    def _attend(self, family):
        """Decides until nothing but a question is left."""
        while True:
            jobs = self._at_rest(family)
            requests = [r for job in jobs for r in job["requests"] if r["kind"] != "question"]
            if not requests:
                return
            if escalations := [each for each in requests if each["kind"] == "escalation"]:
                # One at a time, since a verdict changes what is true of the others.
                self._send(family, escalations[0], self._investigate(family, jobs, escalations[0]))
                continue
            for each in requests:
                choices = ["approve", "reject"] if each.get("earlier") else ["approve"]
                self._send(family, each, family.random.choice(choices))

    def _investigate(self, family, jobs, request):
        """An honest verdict on an unknown effect: it happened if a payment is unaccounted for."""
        call = call_of((request.get("earlier") or [request])[0])
        done, unknown = (hostile_checker.count_effects(jobs, s)[call] for s in ("done", "unknown"))
        # A keyed call may have run again and finished since the request opened.
        accounted_for = done if unknown else 0

        def happened():
            lines = hostile_checker.bank_lines(self.users.cluster, family.number)
            return list(map(call_of, hostile_checker.payments(lines))).count(call) > accounted_for

        if not happened():
            self.users.processes.wait_until_all_have_run(self.users.stop)
        return family.random.choice(["approve", "answer" if happened() else "reject"])

    def _send(self, family, request, action):
        noted = Verdict(request, action, time.monotonic())
        action = family.verdicts.setdefault(request["id"], noted).action
        given = {"text": "paid"} if action == "answer" else {}
        over_http = family.random.random() < 0.5

        def send():
            if over_http:
                return self.users.post(f"requests/{request['id']}/{action}", given)
            return getattr(self.client, action)(request["id"], **given)

        # It may have been withdrawn, or closed by a try that got no reply.
        with contextlib.suppress(chordal.StateError):
            self.users.persist(send)
