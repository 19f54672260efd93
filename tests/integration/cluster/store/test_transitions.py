"""Random operations, wrong ones too, on a job with sub-teams in real Redis."""

import asyncio
import contextlib
import itertools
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
from chordal_cluster.store.rounds import ChordSlot, finish_job, open_chord, store_lesson
from chordal_cluster.store.rows import JobRef, Message
from chordal_cluster.store.subtasks import (
    SubtaskResult,
    fail_subtask,
    finish_subtask,
    retry_subtask,
    start_sub_job,
)
from chordal_schemas.errors import StateError
from chordal_schemas.journal import Resolution
from chordal_schemas.memory import Episode
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_supervisor.decisions import Delegate, Reopen
from chordal_supervisor.dispatch import slots_for
from chordal_supervisor.history import History
from harness.redis_server import RedisServer

STEPS = 400
TOP = JobRef("top", "job")
ROLES = {team: ["supervisor", "x"] for team in ("top", "sub")}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no")
    yield server
    server.kill()


class World:
    """Any legal operation that the store refuses fails the test, as a `StateError`."""

    def __init__(self, redis, seed):
        self.random, self.client = random.Random(seed), redis.client
        self.connection = Connection(redis.url, lease_seconds=3600, publisher=self.carry)
        self.jobs = Jobs(self.connection)
        self.mail, self.claims, self.refused = [], [], 0

    def carry(self, messages, fills):
        self.mail += [Message(**row) for row in messages]

    def pick(self, items):
        return items.pop(self.random.randrange(len(items))) if items else None

    async def claim(self):
        if message := self.pick(self.mail):
            claimant = Claimant(f"p{self.random.randrange(2)}", ["top"])
            arguments = claimant, message.ref, message.number, message.chord
            self.claims += filter(None, [await claim_work(self.connection, *arguments)])

    async def work(self):
        if claim := self.pick(self.claims):
            lease = claim.lease
            own = self.end_subtask if lease.message.number else self.supervise
            ways = [
                lambda: lease.park("now"),
                lambda: lease.park("later", 60),
                lambda: self.starve(lease),
                lambda: lease.defer("unfit", 0.001),
                lambda: ask_person(lease, NewRequest(lease.token, "approval", "May I?")),
            ]
            with contextlib.suppress(LeaseEnded):
                await (own(claim) if self.random.random() < 0.7 else self.random.choice(ways)())

    async def starve(self, lease):
        self.client.hset("chordal:top:job:job", "starved_of", "usd")
        if self.random.random() < 0.3:
            await self.resume()
        await lease.park("poor", starved=True)

    async def end_subtask(self, claim):
        ways = [
            lambda: finish_subtask(claim, SubtaskResult("ok")),
            lambda: fail_subtask(claim.lease, "no", resumable=self.random.random() < 0.5),
            lambda: retry_subtask(claim.lease, "again", 0),
            lambda: start_sub_job(claim, "sub", Submission(), JobSettings(), {}),
        ]
        await self.random.choice(ways if claim.lease.job == TOP else ways[:2])()

    async def supervise(self, claim):
        lease = claim.lease
        history = History(await self.jobs.load(lease.job), ["x"])
        if claim.work.reflecting:
            return await store_lesson(lease, "Learn.")
        if claim.work.revived and (unfinished := history.reopenable()):
            work = Reopen(unfinished)
        elif not history.subtasks or (lease.job == TOP and self.random.random() < 0.3):
            names = [f"s{len(history.subtasks) + n}" for n in range(4)]
            work = Delegate([self.planned(name, names[:n]) for n, name in enumerate(names)])
        else:
            error = "no" if lease.job == TOP or self.random.random() < 0.5 else None
            episode = Episode.model_construct(goal="Go.")
            reflect = self.random.random() < 0.3
            return await finish_job(lease, error=error, episode=episode, reflect=reflect)
        return await open_chord(lease, lease.token, lease.token, slots_for(work, history, "key"))

    def planned(self, name, earlier):
        after = [each for each in earlier if self.random.random() < 0.4]
        despite = self.random.random() < 0.4
        return PlannedSubtask(id=name, worker="x", after=after, despite_failures=despite)

    async def misuse(self):
        """Ends a lease in a way that is only for the other kind of work, or redoes a result."""
        if not self.claims:
            return
        lease = (claim := self.random.choice(self.claims)).lease
        if lease.message.number:
            ways = [finish_job, lambda _: open_chord(lease, "c", "c", [ChordSlot(1, [], 0)])]
        else:
            ways = [
                lambda _: finish_subtask(claim, SubtaskResult("ok")),
                lambda _: fail_subtask(lease, "no"),
                lambda _: start_sub_job(claim, "sub", Submission(), JobSettings(), {}),
            ]
            stored = await self.jobs.load(lease.job)
            for each in [each for each in stored.subtasks if each.shown.state == "done"][:1]:
                slot = ChordSlot(each.number, [], 0)
                ways.append(lambda _, slot=slot: open_chord(lease, "c", "c", [slot]))
        before, mail = self.everything(), len(self.mail)
        with pytest.raises((StateError, LeaseEnded), match=r"cannot go from|lease is gone") as how:
            await self.random.choice(ways)(lease)
        assert (self.everything(), len(self.mail)) == (before, mail)
        self.refused += how.type is StateError

    def everything(self):
        # A dump lists a large hash or set in another order each time.
        read = {b"hash": self.client.hgetall, b"set": self.client.smembers}
        names = [each for each in self.client.keys() if not each.endswith(b":brief")]  # It expires.
        return {name: read.get(self.client.type(name), self.client.dump)(name) for name in names}

    async def crash(self):
        await Processes(self.connection).forget(f"p{self.random.randrange(2)}")

    async def sweep(self):
        if entries := self.client.zrange("chordal:top:due", 0, -1):
            self.client.zadd("chordal:top:due", dict.fromkeys(entries, 0))
        # A worker that has left the team fails its subtasks.
        roles = ROLES if self.random.random() < 0.9 else {"top": ROLES["top"]}
        await Processes(self.connection).sweep("top", 0, roles)

    async def approve(self):
        for request in (await Inbox(self.connection, "top").page(1)).items:
            await resolve(self.connection, "top", request.id, Resolution(verdict="approved"))

    async def pause(self):
        if not (await self.jobs.load(TOP, subtasks=False)).shown.ended:
            await self.jobs.pause(TOP)

    async def resume(self):
        await self.jobs.resume(TOP, Limits())

    def check_counts(self):
        """Each job counts its work by state, and its own state follows from those counts."""
        for job in self.client.keys("chordal:*:job:*:workers"):
            job = job.decode().removesuffix(":workers")
            fields = {k.decode(): v.decode() for k, v in self.client.hgetall(job).items()}
            works = (f"{job}:work:{n}" for n in range(int(fields.get("size", 0)) + 1))
            states = Counter(self.client.hget(work, "state").decode() for work in works)
            assert states == +Counter({k[2:]: int(v) for k, v in fields.items() if k[:2] == "n:"})

    async def play(self):
        self.client.flushall()
        await submissions.submit(
            self.connection, submissions.EncodedJob.of(TOP, Submission(), JobSettings(), Limits())
        )
        chances = {self.claim: 30, self.work: 25, self.sweep: 10, self.approve: 6, self.misuse: 4}
        chances |= {self.crash: 2, self.pause: 1, self.resume: 8}
        for step in itertools.count():
            if step >= STEPS and self.refused:
                break
            await self.random.choices(list(chances), list(chances.values()))[0]()
        self.check_counts()
        await self.resume()
        await self.jobs.cancel(TOP)
        self.check_counts()
        await self.connection.close()


@pytest.mark.parametrize("seed", range(8))
def test_a_legal_change_of_state_is_never_refused_and_an_illegal_one_changes_nothing(redis, seed):
    asyncio.run(World(redis, seed).play())


def test_a_refusal_names_the_work_and_both_states(redis):
    async def settle_the_supervisor():
        world = World(redis, 0)
        redis.client.flushall()
        new = submissions.EncodedJob.of(TOP, Submission(), JobSettings(), Limits())
        await submissions.submit(world.connection, new)
        await world.claim()
        await fail_subtask(world.claims[0].lease, "no")

    with pytest.raises(StateError) as refusal:
        asyncio.run(settle_the_supervisor())
    assert str(refusal.value) == "The supervisor of job job cannot go from running to failed."


async def with_a_subtask(redis):
    """A world in which the one subtask of the top job is claimed."""
    world = World(redis, 0)
    redis.client.flushall()
    new = submissions.EncodedJob.of(TOP, Submission(), JobSettings(), Limits())
    await submissions.submit(world.connection, new)
    slot = ChordSlot(1, [], 0, PlannedSubtask(id="s", worker="x"), "key")
    await open_chord((await claimed(world)).lease, "c", "c", [slot])
    return world, await claimed(world)


async def claimed(world):
    await world.claim()
    return world.claims.pop()


def test_a_resume_runs_a_starved_subtask_whose_sub_team_has_ended(redis):
    async def play():
        world, claim = await with_a_subtask(redis)
        with pytest.raises(LeaseEnded):
            await start_sub_job(claim, "sub", Submission(), JobSettings(), {})
        await finish_job((await claimed(world)).lease)
        lease = (await claimed(world)).lease
        redis.client.hset("chordal:top:job:job", "starved_of", "usd")
        with pytest.raises(LeaseEnded):
            await lease.park("poor", starved=True)
        await world.resume()
        return [message.subtask for message in world.mail]

    assert asyncio.run(play()) == ["s"]


def test_a_subtask_that_starts_its_sub_team_leaves_no_request_whose_answer_would_wake_it(redis):
    async def play():
        world, claim = await with_a_subtask(redis)
        with pytest.raises(LeaseEnded):
            await ask_person(
                claim.lease, *(NewRequest(each, "approval", "May I?") for each in "ab")
            )
        await world.approve()
        with pytest.raises(LeaseEnded):
            await start_sub_job(await claimed(world), "sub", Submission(), JobSettings(), {})
        with pytest.raises(LeaseEnded):
            await ask_person((await claimed(world)).lease, NewRequest("c", "approval", "And I?"))
        await world.approve()
        return [message.team for message in world.mail]

    assert asyncio.run(play()) == ["sub"]
