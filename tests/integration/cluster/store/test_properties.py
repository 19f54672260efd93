"""Random plans and random orders of claim, duplicate, expiry, pause and cancel, on real Redis."""

import asyncio
import contextlib
import random
from collections import Counter

import pytest

from chordal_cluster.store import submissions
from chordal_cluster.store.claims import Claimant, claim_work
from chordal_cluster.store.inbox import Inbox
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.lease import LeaseEnded
from chordal_cluster.store.processes import Processes
from chordal_cluster.store.proposals import NewRequest
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.requests import ask_person, resolve
from chordal_cluster.store.rounds import finish_job, open_chord
from chordal_cluster.store.rows import JobRef, Message
from chordal_cluster.store.subtasks import (
    SubtaskResult,
    fail_subtask,
    finish_subtask,
    retry_subtask,
)
from chordal_schemas import plan
from chordal_schemas.errors import StateError
from chordal_schemas.journal import Resolution
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_supervisor.decisions import Delegate
from chordal_supervisor.dispatch import slots_for
from chordal_supervisor.history import History
from harness.redis_server import RedisServer

ROUNDS = 3
WORKERS = ["x", "y"]


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no")
    yield server
    server.kill()


class World:
    """Plays every process of a cluster, and keeps its own account of what the store allowed."""

    def __init__(self, redis, seed):
        self.random = random.Random(seed)
        self.redis = redis
        self.connection = Connection(redis.url, lease_seconds=3600, publisher=self.carry)
        self.jobs, self.processes = Jobs(self.connection), Processes(self.connection)
        self.job = JobRef(f"t{seed}", "job")
        self.mail, self.delivered, self.leases = [], [], []
        self.claims = {}
        self.dead = set()
        self.needs, self.outcomes, self.turns = {}, {}, Counter()
        self.paused = self.cancelled = False

    def carry(self, messages, fills):
        self.mail += [Message(**row) for row in messages]

    async def deliver(self):
        if self.mail:
            self.delivered.append(self.mail.pop(self.random.randrange(len(self.mail))))
            await self.claim(self.delivered[-1])

    async def duplicate(self):
        if self.delivered:
            await self.claim(self.random.choice(self.delivered))

    async def claim(self, message):
        process = f"{self.job.team}-{self.random.randrange(3)}"
        claim = await claim_work(
            self.connection,
            Claimant(process, [self.job.team]),
            self.job,
            message.number,
            message.chord,
        )
        if claim is None:
            return
        assert not (self.paused or self.cancelled)
        rivals = [each for each, _ in self.leases if each.message.number == message.number]
        assert all(each.token in self.dead for each in rivals), "two leases on one piece of work"
        if message.number:
            assert message.subtask not in self.outcomes, "a settled subtask started"
            assert all(self.outcomes.get(each) == "done" for each in self.needs[message.subtask])
            assert claim.work.results == {each: each for each in self.needs[message.subtask]}
        self.leases.append((claim.lease, process))
        self.claims[claim.lease] = claim

    async def work(self):
        if not self.leases:
            return
        lease, _ = self.leases.pop(self.random.randrange(len(self.leases)))
        try:
            await (self.end_attempt(lease) if lease.message.number else self.take_turn(lease))
        except LeaseEnded as ended:
            assert (str(ended) == "its lease is gone") == (lease.token in self.dead)
        else:
            assert lease.token not in self.dead, "a late write was accepted"

    async def end_attempt(self, lease):
        name, roll = lease.message.subtask, self.random.random()
        if roll < 0.1:
            await retry_subtask(lease, "again", 0)
        elif roll < 0.2:
            await lease.park("later")
        elif roll < 0.3:
            await ask_person(lease, NewRequest(lease.token, "approval", "May I?"))
        await (
            fail_subtask(lease, "no")
            if roll < 0.4
            else finish_subtask(self.claims[lease], SubtaskResult(name))
        )
        assert name not in self.outcomes, "a subtask settled twice"
        self.outcomes[name] = "failed" if roll < 0.4 else "done"

    async def take_turn(self, lease):
        job = await self.jobs.load(self.job)
        number, history = lease.message.round, History(job, WORKERS)
        if number == ROUNDS:
            await finish_job(lease, "the end")
        else:
            planned = plan.check(
                self.random_plan(number),
                WORKERS,
                plan.EarlierRounds(dict.fromkeys(self.needs, "done")),
                1000,
            )
            if lease.token in self.dead:
                await lease.park("stale")
            slots = slots_for(Delegate(planned), history, "key")
            await open_chord(lease, f"chord{number}", f"celery{number}", slots)
            self.needs |= {each.id: each.after for each in planned}
        assert all(each.state in ("done", "failed", "skipped") for each in job.shown.subtasks)
        self.turns[number] += 1

    def random_plan(self, number):
        known = [name for name, outcome in self.outcomes.items() if outcome == "done"]
        subtasks = []
        for position in range(self.random.randint(1, 12)):
            after = self.random.sample(known, min(len(known), self.random.randint(0, 3)))
            subtasks.append({"id": f"r{number}s{position}", "after": after})
            known.append(subtasks[-1]["id"])
        self.random.shuffle(subtasks)
        return subtasks

    async def lose(self):
        if self.mail:
            self.mail.pop(self.random.randrange(len(self.mail)))

    async def expire(self):
        process = f"{self.job.team}-{self.random.randrange(3)}"
        self.dead |= {lease.token for lease, owner in self.leases if owner == process}
        self.redis.client.zadd("chordal::processes", {process: 0})
        await self.sweep()

    async def sweep(self):
        due = f"chordal:{self.job.team}:due"
        if entries := self.redis.client.zrange(due, 0, -1):
            self.redis.client.zadd(due, dict.fromkeys(entries, 0))
        await self.processes.sweep(self.job.team, 0, {self.job.team: ["supervisor", *WORKERS]})

    async def approve(self):
        for request in (await Inbox(self.connection, self.job.team).page(1)).items:
            await resolve(
                self.connection, self.job.team, request.id, Resolution(verdict="approved")
            )

    async def pause(self):
        await self.jobs.pause(self.job)
        self.paused = True

    async def resume(self):
        await self.jobs.resume(self.job, Limits())
        self.paused = False

    async def cancel(self):
        await self.jobs.cancel(self.job)
        self.cancelled = True
        self.dead |= {lease.token for lease, _ in self.leases}

    async def play(self):
        new = submissions.EncodedJob.of(self.job, Submission(), JobSettings(), Limits())
        await submissions.submit(self.connection, new)
        chances = {self.deliver: 30, self.work: 25, self.duplicate: 15, self.sweep: 10}
        chances |= {self.lose: 4, self.expire: 3, self.approve: 5}
        chances |= {self.pause: 1, self.resume: 4, self.cancel: 0.1}
        for _ in range(5000):
            with contextlib.suppress(StateError):
                await self.random.choices(list(chances), list(chances.values()))[0]()
            state = (await self.jobs.progress(self.job)).state
            if state in ("done", "cancelled") and not self.leases:
                return (await self.jobs.load(self.job)).shown, await self.jobs.events(self.job)
        raise AssertionError(f"the job is stuck: {state}")


@pytest.mark.parametrize("seed", range(25))
def test_each_subtask_settles_once_after_its_dependencies_and_each_round_merges_once(redis, seed):
    world = World(redis, seed)
    job, events = asyncio.run(world.play())

    ends = {f"subtask_{state}" for state in ("done", "failed", "skipped", "cancelled")}
    assert Counter(e.subtask for e in events if e.kind in ends) == Counter(list(world.needs))
    assert set(world.turns.values()) <= {1}
    assert world.cancelled or len(world.turns) == ROUNDS + 1
    states = {each.id: each.state for each in job.subtasks}
    assert world.outcomes.items() <= states.items()
    for name, state in states.items():
        if state == "skipped":
            assert any(states[each] in ("failed", "skipped") for each in world.needs[name])
    assert job.requests == []
