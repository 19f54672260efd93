"""Sends the messages that a change to the store calls for, after that change.

Nothing here need succeed: the store has recorded each as due, and the reconciler sends it again.
"""

import logging
import queue
import threading
from typing import Any

from chordal_cluster import chords
from chordal_cluster.store.message import Message

log = logging.getLogger("chordal")
Parcel = tuple[list[dict[str, Any]], list[dict[str, Any]]]


class Courier:
    def __init__(self, app: Any) -> None:
        self._app = app
        self._parcels: queue.SimpleQueue[Parcel | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._deliver_all, name="courier", daemon=True)
        self._thread.start()

    def __call__(self, messages: list[dict[str, Any]], fills: list[dict[str, Any]]) -> None:
        self._parcels.put((messages, fills))

    def close(self) -> None:
        self._parcels.put(None)
        self._thread.join(timeout=3)

    def _deliver_all(self) -> None:
        while True:
            waiting = [self._parcels.get()]
            while not self._parcels.empty():
                waiting.append(self._parcels.get())
            parcels = [parcel for parcel in waiting if parcel]
            try:
                self._send([Message(**row) for messages, _ in parcels for row in messages])
                for row in (row for _, fills in parcels for row in fills):
                    chords.fill(self._app, Message(**row), "skipped")
            except Exception as error:
                log.warning("Could not send a message, so it will be sent again later: %s", error)
            if None in waiting:
                return

    def _send(self, messages: list[Message]) -> None:
        if messages:
            with self._app.producer_or_acquire() as producer, producer.batch():
                for message in messages:
                    chords.send(self._app, message, producer)
