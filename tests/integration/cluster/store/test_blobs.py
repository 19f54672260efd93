"""Uploads, deletes and collections at once, on real Redis and a real folder, lose no file."""

import asyncio
import random
from collections import Counter

import pytest

from chordal_cluster.objects import blob_id
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store import submissions, trash
from chordal_cluster.store.archive import Archive
from chordal_cluster.store.blobs import Blobs, collect, counts
from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import StateError
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits, TeamSpec
from harness.redis_server import RedisServer

TEAM = "t"
FILES = {blob_id(text): text for text in (b"file %d" % n for n in range(12))}
FIRST = min(FILES)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no")
    yield server
    server.kill()


class World:
    def __init__(self, redis, folder):
        redis.client.flushall()
        self.redis, self.folder = redis.client, folder
        self.connection = Connection(redis.url, lease_seconds=3600, store=folder.as_uri())
        self.jobs, self.blobs = Jobs(self.connection), Blobs(self.connection, TEAM)
        self.archive = Archive(self.connection, TeamSpec.model_construct(name=TEAM))

    async def submit(self, id, blobs, meanwhile=None):
        new = submissions.EncodedJob.of(JobRef(TEAM, id), Submission(), JobSettings(), Limits())
        async with self.blobs.uploaded({b: lambda b=b: FILES[b] for b in blobs}) as hold:
            await meanwhile() if meanwhile else None
            await submissions.submit(self.connection, new, blobs, hold=hold)
        await self.jobs.cancel(new.job)

    async def delete(self, id):
        await self.jobs.delete(JobRef(TEAM, id))

    async def collect(self):
        await collect.run(self.connection, TEAM)
        await trash.empty(self.connection, TEAM)

    async def read(self, blobs):
        return {b: text async for batch in self.blobs.read(blobs) for b, text in batch.items()}

    def objects(self):
        return [each.name for each in self.folder.glob("*/*/*/*")]


@pytest.fixture
def run(redis, tmp_path):
    async def run(test):
        world = World(redis, tmp_path / "store")
        try:
            await test(world)
        finally:
            await world.connection.close()

    return lambda test: asyncio.run(run(test))


@pytest.mark.parametrize("seed", range(6))
def test_every_job_keeps_its_files_and_nothing_is_left_after_the_last(run, monkeypatch, seed):
    monkeypatch.setattr(counts, "LEAF_BLOBS", 3)

    async def test(world):
        async def user(name):
            chance, own = random.Random(f"{seed} {name}"), {}
            for number in range(15):
                own[job := f"{name}{number}"] = chance.sample(sorted(FILES), chance.randint(1, 3))
                await world.submit(job, own[job])
                if chance.random() < 0.3:
                    await world.archive.move(job)
                for job, blobs in list(own.items()):
                    assert await world.read(blobs) == {blob: FILES[blob] for blob in blobs}
                    if chance.random() < 0.6 or number == 14:
                        del own[job]
                        await world.delete(job)
                if chance.random() < 0.5:
                    await Erasure(world.connection).objects(TEAM)

        async def archiver():
            while not users.done():
                await world.collect()

        await world.connection.store.join()
        users = asyncio.gather(*map(user, "abc"))
        await asyncio.gather(users, archiver(), archiver())
        await world.collect()
        assert world.objects() == []
        assert not world.redis.keys("*blob-users") + world.redis.keys("*blob-hold*")

    run(test)


def test_a_file_that_an_upload_has_skipped_outlasts_its_last_job(run):
    async def test(world):
        async def delete_the_first():
            await world.delete("first")
            await world.collect()

        await world.submit("first", [FIRST])
        await world.collect()
        await world.submit("second", [FIRST], meanwhile=delete_the_first)
        await world.collect()
        assert await world.read([FIRST]) == {FIRST: FILES[FIRST]}

    run(test)


def test_an_upload_whose_hold_has_lapsed_makes_no_job_and_leaves_nothing(run):
    async def test(world):
        async def freeze():
            [hold] = world.redis.zrange("chordal:t:blob-holds", 0, -1)
            world.redis.zadd("chordal:t:blob-holds", {hold: 0})
            await world.archive.take(0, (), False)
            await world.collect()

        with pytest.raises(StateError, match="Submit again"):
            await world.submit("late", [FIRST], meanwhile=freeze)
        assert world.objects() == [] and await world.jobs.teams() == []

    run(test)


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_a_request_to_delete_that_lands_late_does_not_hit_the_same_file_uploaded_again(
    run, is_taken_over
):
    async def test(world):
        await world.submit("first", [FIRST])
        await world.delete("first")
        await collect.run(world.connection, TEAM)
        frozen = await world.connection.run("trash/take", team=TEAM, deleted=[])
        assert frozen["taken"] == [FIRST]
        if is_taken_over:
            world.redis.zadd("chordal:t:trash", {FIRST: 1})
            await world.collect()
        await world.submit("second", [FIRST])
        await (await world.connection.store.require()).delete([path_of(TEAM, FIRST)])
        assert await world.read([FIRST]) == {FIRST: FILES[FIRST]}

    run(test)


@pytest.mark.parametrize("change", ["delete", "send"])
def test_a_copy_of_a_job_that_has_changed_meanwhile_is_dropped(run, monkeypatch, change):
    async def test(world):
        async def put_late(store, contents):
            monkeypatch.undo()
            if change == "delete":
                await world.delete("job")
                await world.collect()
            else:
                world.redis.xadd("chordal:t:job:job:events", {"event": "{}"})
            await store.put(contents)

        await world.connection.store.join()
        await world.submit("job", [])
        monkeypatch.setattr(ObjectStore, "put", put_late)
        await world.archive.move("job")
        await world.collect()
        assert world.objects() == [] and not world.redis.exists("chordal:t:archived")

    run(test)


def test_a_job_that_changes_between_two_parts_and_back_again_stays_in_redis(run, monkeypatch):
    async def test(world):
        job, put, changes = "chordal:t:job:job", ObjectStore.put, [("hdel",), ("hset", 1)]

        async def put_and_change(store, contents):
            await put(store, contents)
            command, *value = changes.pop()
            getattr(world.redis, command)(job, "forks", *value)

        await world.connection.store.join()
        await world.submit("job", [])
        world.redis.hset(job, "answer", "x" * 5_000_000)
        monkeypatch.setattr(ObjectStore, "put", put_and_change)
        await world.archive.move("job")
        await world.collect()
        assert world.objects() == [] and not world.redis.exists("chordal:t:archived")

    run(test)


def test_counts_in_the_store_agree_with_a_plain_counter(tmp_path, monkeypatch):
    monkeypatch.setattr(counts, "LEAF_BLOBS", 5)

    async def test():
        chance, store, root, plain = (
            random.Random(1),
            ObjectStore(tmp_path.as_uri()),
            None,
            Counter(),
        )
        blobs = [blob_id(bytes([n])) for n in range(200)]
        for _ in range(20):
            changes = {b: chance.randint(-plain[b], 1) for b in chance.sample(blobs, 60)}
            plain.update(changes)
            update = await counts.Counts(store, TEAM, root).changed(changes)
            await store.put({path_of(TEAM, name): each for name, each in update.written.items()})
            await store.delete([path_of(TEAM, name) for name in update.replaced])
            stored = counts.Counts(store, TEAM, root := update.root)
            nodes = {name: found async for name, found in stored.nodes()}
            assert {b: n for found in nodes.values() for b, n in found.items()} == +plain
            assert await stored.used(blobs) == set(+plain)
            assert update.unused == {blob for blob in changes if not plain[blob]}
            assert {each.name for each in tmp_path.glob("*/*/*")} == nodes.keys()

    asyncio.run(test())
