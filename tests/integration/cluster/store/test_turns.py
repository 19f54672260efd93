"""The order in which a busy queue is sent its work, on real Redis. The test plays the processes."""

import asyncio
import itertools
from collections import Counter, deque

import pytest

from chordal_cluster.stopwatch import Stopwatch
from chordal_cluster.store import submissions
from chordal_cluster.store.claims import Claimant, claim_work
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.processes import Processes
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rounds import open_chord
from chordal_cluster.store.rows import JobRef, Message
from chordal_cluster.store.subtasks import SubtaskResult, finish_subtask
from chordal_schemas import plan
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_supervisor.decisions import Delegate
from chordal_supervisor.dispatch import slots_for
from chordal_supervisor.history import History
from harness.redis_server import RedisServer

NAMES = itertools.count()


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no")
    yield server
    server.kill()


class Queues:
    def __init__(self, redis, slots):
        self.redis, self.team = redis, f"t{next(NAMES)}"
        self.connection = Connection(redis.url, lease_seconds=3600, publisher=self._carry)
        self.jobs, self.sent = Jobs(self.connection), {"supervisor": deque(), "w": deque()}
        self.seconds = 1
        for worker, count in {"supervisor": 1000, "w": slots}.items():
            self.serve(worker, count)

    def serve(self, worker, slots):
        self.redis.client.hset(f"chordal::queue:{self.team}.{worker}", "process", slots)

    def _carry(self, messages, fills):
        for message in (Message(**row) for row in messages):
            self.sent[message.worker].append(message)

    def claim(self, job, number, chord):
        who = Claimant("process", [self.team])
        return claim_work(self.connection, who, JobRef(self.team, job), number, chord)

    async def submit(self, name, scope=None, priority=None):
        settings = JobSettings(scope=scope, priority=priority)
        new = submissions.EncodedJob.of(JobRef(self.team, name), Submission(), settings, Limits())
        return await submissions.submit(self.connection, new)

    async def start(self, name, size, scope=None, priority=None):
        job = await self.submit(name, scope, priority)
        claim = await self.claim(name, 0, None)
        planned = plan.check([{}] * size, ["w"], plan.EarlierRounds(), size)
        slots = slots_for(Delegate(planned), History(await self.jobs.load(job), ["w"]), name)
        await open_chord(claim.lease, name, f"celery-{name}", slots)

    async def work(self, count):
        """Does so many subtasks, as they were sent. Returns each one's job."""
        done = []
        while len(done) < count and self.sent["w"]:
            message = self.sent["w"].popleft()
            if claim := await self.claim(message.job, message.number, message.chord):
                claim.lease.stopwatch = Stopwatch(self.seconds)
                await finish_subtask(claim, SubtaskResult("ok"))
                done.append(message.job)
        return done

    async def sweep(self):
        due = f"chordal:{self.team}:due"
        checks = [each for each in self.redis.client.zrange(due, 0, -1) if "queue" in str(each)]
        self.redis.client.zadd(due, dict.fromkeys(checks, 0))
        await Processes(self.connection).sweep(self.team, 0, {self.team: ["supervisor", "w"]})


@pytest.fixture
def play(redis):
    async def played(story, slots):
        queues = Queues(redis, slots)
        try:
            return await story(queues)
        finally:
            await queues.connection.close()

    return lambda story, slots=2: asyncio.run(played(story, slots))


@pytest.mark.parametrize(
    ("jobs", "scope_of"),
    [(1, str), (1000, lambda n: "other"), (1000, str), (1000, lambda n: "small")],
    ids=["one job", "one scope's jobs", "a thousand scopes", "its own scope's jobs"],
)
def test_behind_10000_subtasks_a_small_job_gets_a_slot_before_each_has_changed_hands(
    play, jobs, scope_of
):
    async def story(queues):
        for n in range(jobs):
            await queues.start(f"big{n}", 10_000 // jobs, scope_of(n))
        await queues.work(40)
        await queues.start("small", 3, "small")
        return await queues.work(16)

    assert play(story, slots=16).count("small") == 3


@pytest.mark.parametrize("size", [4, 40])
def test_scopes_take_turns_and_then_jobs_within_a_scope(play, size):
    async def story(queues):
        await queues.start("first", 1)
        for name in ("a1", "a2", "a3"):
            await queues.start(name, size, "a")
        await queues.start("b", 3 * size, "b")
        return (await queues.work(1 + 6 * size))[1:]

    done = play(story)
    assert "".join(each[0] for each in done) == "ab" * 3 * size
    assert {*done[: size + 6]} == {"a1", "a2", "a3", "b"}


@pytest.mark.parametrize("size", [2, 3])
def test_small_scopes_each_have_a_turn_before_any_has_two(play, size):
    async def story(queues):
        await queues.start("first", 1)
        for n in range(20):
            await queues.start(f"s{n}", 2, f"s{n}")
        await queues.start("last", size, "last")
        return (await queues.work(23))[1:]

    assert len({*play(story)}) == 21


def test_a_higher_priority_goes_first_and_a_lower_one_still_moves(play):
    async def story(queues):
        await queues.start("first", 1)
        for priority, scope in (("low", "a"), ("normal", "b"), ("high", "a")):
            await queues.start(priority, 200, scope, priority)
        return (await queues.work(129))[1:]

    done = play(story)
    assert done[:7] == ["high"] * 7
    assert Counter(done) == {"high": 112, "normal": 14, "low": 2}


def test_an_endless_stream_of_small_jobs_leaves_a_large_one_half_of_the_turns(play):
    async def story(queues):
        await queues.start("large", 100, "large")
        done = []
        for n in range(40):
            await queues.start(f"small{n}", 1, f"small{n}")
            done += await queues.work(2)
        return done

    assert play(story).count("large") >= 40


def test_more_is_sent_ahead_only_while_subtasks_are_brief(play):
    async def story(queues):
        await queues.start("wide", 200)
        ahead = []
        for queues.seconds in (1, 0.001, 1):
            await queues.work(40)
            ahead.append(len(queues.sent["w"]))
        return ahead

    long, brief, long_again = play(story, slots=8)
    assert long == long_again == 4 < brief


def test_a_merge_waits_for_its_turn_although_its_chord_has_sent_it(play):
    async def story(queues):
        for n in range(20):
            await queues.start(f"big{n}", 1, "big")
        queues.serve("supervisor", 2)
        await queues.work(20)
        queues.sent["supervisor"].clear()
        await queues.submit("small", "small")
        by_chords = [await queues.claim(f"big{n}", 0, f"big{n}") for n in reversed(range(20))]
        return [each.lease.job.id for each in by_chords if each], queues.sent["supervisor"]

    claimed, sent = play(story)
    assert (claimed, [each.job for each in sent]) == (["big0"], ["small"])


@pytest.mark.parametrize("fate", ["paused", "cancelled", "lost"])
def test_a_job_that_cannot_go_on_does_not_hold_the_queue(play, fate):
    async def story(queues):
        await queues.start("stuck", 50, "a")
        await queues.start("other", 20, "b")
        job = JobRef(queues.team, "stuck")
        if fate == "lost":
            queues.redis.client.delete(*queues.redis.client.keys(f"*{job.team}:job:stuck*"))
            await queues.sweep()
        else:
            await (queues.jobs.pause if fate == "paused" else queues.jobs.cancel)(job)
        done = await queues.work(100)
        return done, queues.redis.client.keys(f"chordal::queue:{job.team}.w:*")

    assert play(story, slots=8) == (["other"] * 20, [])
