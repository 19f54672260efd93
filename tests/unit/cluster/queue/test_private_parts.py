"""Pins the private parts of kombu, Celery and redis-py that Chordal relies on.

When this fails, read what the library changed, mend the module named, then update the digest.
"""

import hashlib
import inspect

import pytest
import redis as redis_py
from celery.app.utils import Settings
from celery.backends.redis import RedisBackend
from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer
from kombu.transport import redis, virtual
from redis import asyncio as redis_async

RELIED_ON = {
    # queue/kombu_patches.py
    redis.Channel._brpop_start: "06723d707ddf",
    redis.Channel._brpop_read: "c42518699709",
    redis.Channel._connparams: "e9a4295085a8",
    redis.Channel.close: "101e9b9cdad4",
    redis.Channel.active_queues.fget: "a7ca9dfbc634",
    redis.Channel._update_queue_cycle: "25de35faeae0",
    redis.MultiChannelPoller.on_poll_start: "414f76caaa67",
    virtual.Transport._deliver: "799e242f3ec5",
    virtual.QoS.can_consume_max_estimate: "936d3958266c",
    # queue/celery_patches.py
    RedisBackend._get_pool: "080712f5c493",
    Settings.broker_url.fget: "bcf65c4ce79e",
    Settings.broker_read_url.fget: "ceeba4639ad8",
    Settings.broker_write_url.fget: "22e492d454af",
    Settings.result_backend.fget: "63e899828ad9",
    TaskPool.__init__: "8b6cd40c80dc",
    Consumer.ensure_connected: "3f79cf3bb6d6",
    Consumer.on_send_event_buffered: "0429cadc8bf9",
    Consumer._flush_events: "2f39dd241651",
    Consumer.register_with_event_loop: "aacc1dedab42",
    # queue/chords.py, and the chord's keys in store/lib/jobs.lua
    RedisBackend.set_chord_size: "953182a90482",
    RedisBackend.on_chord_part_return: "ed0b7a2ee79f",
    # store/redis/primary.py
    redis_py.Connection._connect: "47b9a966572d",
    redis_py.SSLConnection._connect: "2d27728b160c",
    redis_async.Connection._connect: "24cd655d5f27",
}


@pytest.mark.parametrize("part", RELIED_ON, ids=lambda part: part.__qualname__)
def test_the_private_parts_that_are_patched_have_not_changed(part):
    assert hashlib.sha256(inspect.getsource(part).encode()).hexdigest()[:12] == RELIED_ON[part]
