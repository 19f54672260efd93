"""Flower's web app, read-only, with Chordal's own figures for its queues and tasks.

Flower has no API for this. No other module uses its insides, and a test pins those used here.
"""

import ast
import asyncio
import contextlib
import dataclasses
import ipaddress
import os
import re
import signal
import sys
import time
from typing import Any, Self

from flower import command, urls
from flower.api.tasks import GetQueueLengths
from flower.api.workers import ListWorkers
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.views.broker import BrokerView
from flower.views.monitor import Metrics
from tornado import web

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.health import queues
from chordal_cluster.queue import celery_app
from chordal_cluster.runtime import logs
from chordal_cluster.settings import Settings
from chordal_cluster.store.backlog import ClusterLoad
from chordal_schemas.errors import ChordalError, InputError, SetupError

AUTH = "FLOWER_BASIC_AUTH"
ENDINGS = {"failed": "task-failed", "cancelled": "task-revoked"}
DEFAULTS = {
    "purge_offline_workers": 600,
    "tasks_columns": "name,kwargs,state,received,runtime,worker,uuid",
}


def check_address(address: str) -> None:
    try:
        private = address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        private = False
    if not _logins() and not private:
        raise InputError(
            f'Flower shows your hosts and jobs, so it serves "{address}" only with a login. '
            f"Set {AUTH}=user:password, or leave --address out."
        )


def _logins() -> list[str]:
    logins = os.environ[AUTH].split(",") if os.environ.get(AUTH) else []
    if not all(re.fullmatch(r"[^:]+:.+", login) for login in logins):
        raise InputError(f"{AUTH} should be user:password, or several with commas between them.")
    return logins


async def serve(url: str, address: str, port: int) -> None:
    """Serve until SIGTERM."""
    _configure(address, port)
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
    tasks = _Tasks(flower.events.state)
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
    following = asyncio.create_task(tasks.follow(ClusterLoad(await cluster.connection())))
    await stop.wait()
    following.cancel()
    flower.events.stop()


def _configure(address: str, port: int) -> None:
    """Flower's own FLOWER_ variables apply, but for those that would make it unsafe."""
    # It would let any site that the user visits read from Flower.
    os.environ.pop("FLOWER_UNAUTHENTICATED_API", None)
    for name, value in DEFAULTS.items():
        setattr(options, name, value)
    try:
        command.apply_env_options()
    except ValueError as error:
        raise InputError(f"A variable that starts with FLOWER_ cannot be read: {error}") from error
    options.address, options.port, options.basic_auth = address, port, _logins()
    # Revoking a task would break its chord, and Celery's other controls bypass the store too.
    options.read_only = True
    # Workers always send events.
    options.enable_events = False
    command.extract_settings()
    logs.start()
    command.setup_logging()


class _OwnQueues:
    """In place of Flower's broker, which sees only the few messages that each job has sent."""

    settings: dict[str, Any]

    def get_broker(self) -> Self:
        return self

    async def queues(self, _names: object) -> list[dict[str, Any]]:
        return [
            {
                "name": each.queue,
                "messages": each.backlog + each.busy,
                "messages_unacknowledged": each.busy,
                "messages_ready": each.backlog,
                "consumers": each.processes,
            }
            for each in await queues.of_queues(self.settings["cluster"])
        ]


class _QueuesPage(_OwnQueues, BrokerView):  # type: ignore[misc]
    pass


class _QueueLengths(_OwnQueues, GetQueueLengths):  # type: ignore[misc]
    pass


class _Workers(ListWorkers):  # type: ignore[misc]
    def prepare(self) -> None:
        """The pages' Refresh buttons call this, so it is as open as they are."""


class _Metrics(Metrics):  # type: ignore[misc]
    @web.authenticated
    async def get(self) -> None:
        """Flower would serve these, host names included, without the login."""
        await super().get()


class _Tasks:
    """Makes Flower's list of tasks read as a list of subtasks. For use on Flower's loop."""

    def __init__(self, state: Any) -> None:
        self._state = state
        self._open: dict[str, dict[str, Any]] = {}
        """The arguments of subtasks that Flower has not seen end, by task id."""

    def record(self, event: dict[str, Any]) -> None:
        with contextlib.suppress(KeyError, TypeError, ValueError, SyntaxError):
            self._name(event, ast.literal_eval(event["kwargs"]))
        self._state.event(event)

    def _name(self, event: dict[str, Any], given: dict[str, Any]) -> None:
        """Celery calls a task by its specialty only once a worker has it."""
        if event["name"] == celery_app.SUBTASK:
            event["name"] = f"{given['team']}.{event['queue'].split('.')[1]}"
        elif event["name"] in (celery_app.PLAN, celery_app.MERGE):
            event["name"] = f"{given['team']}.{event['name'].partition('.')[2]}"
        event["kwargs"] = f"job {given['job']}"
        if "subtask" in given:
            event["kwargs"] += f", subtask {given['subtask']}"
            self._open[event["uuid"]] = given

    async def follow(self, load: ClusterLoad) -> None:
        """End the tasks that no worker will: those cancelled, and those that failed by crashing."""
        ended: dict[str, str] = {}
        while True:
            await asyncio.sleep(1)
            # Found a pass ago, so a worker that could report one itself has done so.
            for task_id, fate in ended.items():
                self._end(task_id, fate)
            self._open = {id: given for id, given in self._open.items() if self._is_open(id)}
            asked, ended = dict(self._open), {}
            with contextlib.suppress(ChordalError):
                fates = zip(asked, await load.fates(list(asked.values())), strict=True)
                ended = {task_id: fate for task_id, fate in fates if fate in ENDINGS}

    def _task(self, task_id: str) -> Any:
        # Its own lookup would count as a use, and so change which task Flower forgets first.
        return self._state.tasks.data.get(task_id)

    def _is_open(self, task_id: str) -> bool:
        """One that no worker has had is followed again when one does."""
        task = self._task(task_id)
        return bool(task and task.worker and not task.ready)

    def _end(self, task_id: str, fate: str) -> None:
        if self._is_open(task_id):
            task = self._task(task_id)
            event = {"type": ENDINGS[fate], "uuid": task_id, "hostname": task.worker.hostname}
            # With a time in `local_received`, the worker would seem to be alive.
            event |= {"clock": task.clock + 1, "timestamp": time.time(), "local_received": None}
            event["exception"] = f"See: chordal status {self._open[task_id]['job']}"
            self._state.event(event)
