"""Flower's web app, read-only, with Chordal's own figures for its queues."""

import asyncio
import dataclasses
import os
import signal
import sys
from typing import Any

from flower import command, urls
from flower.api.tasks import GetQueueLengths
from flower.api.workers import ListWorkers
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.views.broker import BrokerView
from flower.views.monitor import Metrics
from tornado import web

from chordal.monitoring.flower_tasks import Tasks
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.health import queues
from chordal_cluster.queue import celery_app
from chordal_cluster.runtime import logs
from chordal_cluster.settings import Settings
from chordal_cluster.store.backlog import ClusterLoad
from chordal_schemas.errors import InputError, SetupError

DEFAULTS = {
    "purge_offline_workers": 600,
    "tasks_columns": "name,kwargs,state,received,runtime,worker,uuid",
}


async def run(url: str, address: str, port: int, logins: list[str]) -> None:
    _configure(address, port, logins)
    app = celery_app.build(url)
    app.set_default()
    # Flower shows every team on this Redis, so its queues are not narrowed to one.
    cluster = ClusterHandle(dataclasses.replace(Settings.read(url), team=None))
    flower = Flower(capp=app, options=options, cluster=cluster, **urls.settings)
    pages = [
        ("/broker", _QueuesPage),
        ("/api/queues/length", _QueueLengths),
        ("/api/workers", _Workers),
        ("/metrics", _Metrics),
    ]
    prefix = options.url_prefix
    flower.add_handlers(".*", [rewrite_handler(page, prefix) if prefix else page for page in pages])
    tasks = Tasks(flower.events.state)
    flower.events.on_event = lambda event: flower.io_loop.add_callback(tasks.record, event)
    try:
        flower.start_http_server()
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {address}:{port}: {error.strerror}. Check --address and --port."
        ) from error

    print(f"Flower is at http://{address}:{port}", file=sys.stderr)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    flower.events.start()
    following = asyncio.create_task(tasks.follow(ClusterLoad((await cluster.jobs()).connection)))
    await stop.wait()
    following.cancel()
    flower.events.stop()


def _configure(address: str, port: int, logins: list[str]) -> None:
    """Flower's own FLOWER_ variables apply, but for those that would make it unsafe."""
    # It would let any site that the user visits read from Flower.
    os.environ.pop("FLOWER_UNAUTHENTICATED_API", None)
    for name, value in DEFAULTS.items():
        setattr(options, name, value)
    try:
        command.apply_env_options()
    except ValueError as error:
        raise InputError(f"A variable that starts with FLOWER_ cannot be read: {error}") from error
    options.address, options.port, options.basic_auth = address, port, logins
    # Revoking a task would break its chord, and Celery's other controls bypass the store too.
    options.read_only = True
    # Workers always send events.
    options.enable_events = False
    command.extract_settings()
    logs.start()
    command.setup_logging()


class _Queues:
    """In place of Flower's broker, which sees only the few messages that each job has sent."""

    def __init__(self, cluster: ClusterHandle) -> None:
        self._cluster = cluster

    async def queues(self, _names: object) -> list[dict[str, Any]]:
        return [
            {
                "name": each.queue,
                "messages": each.backlog + each.busy,
                "messages_unacknowledged": each.busy,
                "messages_ready": each.backlog,
                "consumers": each.processes,
            }
            for each in await queues.of_queues(self._cluster)
        ]


class _QueuesPage(BrokerView):  # type: ignore[misc]
    def get_broker(self) -> _Queues:
        return _Queues(self.settings["cluster"])


class _QueueLengths(GetQueueLengths):  # type: ignore[misc]
    def get_broker(self) -> _Queues:
        return _Queues(self.settings["cluster"])


class _Workers(ListWorkers):  # type: ignore[misc]
    def prepare(self) -> None:
        """The pages' Refresh buttons call this, so it is as open as they are."""


class _Metrics(Metrics):  # type: ignore[misc]
    @web.authenticated
    async def get(self) -> None:
        """Flower would serve these, host names included, without the login."""
        await super().get()
