"""How a Celery worker takes messages here: with no redelivery, and quick to reconnect and stop."""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency import thread
from celery.worker import consumer, state
from kombu.transport import redis
from kombu.utils.json import loads

resting = threading.Event()
"""While it is set, the process takes no message from its queues."""

EVENT_SECONDS = 0.1
MOST_AT_ONCE = 16
# Only a share of a long queue, so that a short one is still dealt evenly between processes.
TAKE_SHARE = """#!lua flags=allow-oom
for _, queue in ipairs(KEYS) do
  local share = math.min(math.floor(redis.call('LLEN', queue) / 8), ARGV[1])
  if share > 0 then return {queue, unpack(redis.call('RPOP', queue, share))} end
end
return {''}
"""


class _Channel(redis.Channel):
    # Leases and the reconciler recover work. Celery's own way costs two writes to disk for each
    # message, and ends the process if Redis goes away while a task is running.
    ack_emulation = False
    do_restore = False

    @property
    def active_queues(self) -> Any:
        return [] if resting.is_set() else super().active_queues

    def _update_queue_cycle(self) -> None:
        channel: Any = self
        channel._queue_cycle.update(super().active_queues)

    def _brpop_read(self, **options: Any) -> bool:
        """After the message that it waited for, take in one go more that there are slots for."""
        channel: Any = self
        redis.Channel._brpop_read(self, **options)  # type: ignore[attr-defined]
        room = min(channel.qos.can_consume_max_estimate() or 0, MOST_AT_ONCE)
        queues = channel._queue_cycle.consume(len(channel.active_queues))
        if room and queues:
            queue, *messages = channel.client.eval(TAKE_SHARE, len(queues), *queues, room)
            for message in messages:
                channel.connection._deliver(loads(message), queue.decode())
        return True

    def close(self) -> None:
        channel: Any = self
        # Celery would wait out the poll. If that has taken a message, the reconciler sends another.
        channel._in_poll = None
        super().close()


class _Transport(redis.Transport):
    Channel = _Channel


class Pool(thread.TaskPool):
    # Chordal never waits for a task. Team code may, for one of the user's own Celery app.
    task_join_will_block = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The default app is left to the user, so only the pool's threads have ours.
        self.executor = ThreadPoolExecutor(self.limit, initializer=kwargs["app"].set_current)


class Consumer(consumer.Consumer):
    hub: Any
    _flush_at = 0.0
    _flush_events: Callable[[], None]

    def ensure_connected(self, conn: Any) -> Any:
        # By name, since a worker reports this to Flower as JSON.
        conn.transport_cls = f"{__name__}:_Transport"
        # The store's connection reports an outage, once.
        return conn.ensure_connection(
            interval_start=0.2, interval_step=0.2, interval_max=1, callback=state.maybe_shutdown
        )

    def on_send_event_buffered(self) -> None:  # type: ignore[override]
        """Flower's events go out ten times a second, rather than once for each."""
        if self.hub and time.monotonic() > self._flush_at:
            self._flush_at = time.monotonic() + EVENT_SECONDS
            self.hub.call_soon(self.hub.call_later, EVENT_SECONDS, self._flush_events)

    def register_with_event_loop(self, hub: Any) -> None:
        super().register_with_event_loop(hub)
        # Celery's loop would otherwise see a signal only when its poll times out.
        hub.add_reader(_signals(), os.read, _signals(), 64)


@functools.cache
def _signals() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader
