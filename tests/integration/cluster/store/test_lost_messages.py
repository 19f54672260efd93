import asyncio

from chordal_cluster.store import submissions
from chordal_cluster.store.processes import Processes
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits


def test_a_message_that_has_left_its_queue_is_sent_again_only_at_the_second_look(cluster):
    redis, sent, counts = cluster.redis.client, [], []

    async def sweep_four_times():
        connection = Connection(cluster.url, publisher=lambda messages, _: sent.extend(messages))
        job = submissions.EncodedJob.of(JobRef("t", "job"), Submission(), JobSettings(), Limits())
        await submissions.submit(connection, job)
        for _ in range(4):
            redis.zadd("chordal:t:due", dict.fromkeys(redis.zrange("chordal:t:due", 0, -1), 0))
            await Processes(connection).sweep("t", 0, {"t": ["supervisor"]})
            counts.append(len(sent))
        await connection.close()

    asyncio.run(sweep_four_times())
    assert counts == [1, 2, 2, 3]
