"""Makes Flower's list of tasks read as a list of subtasks."""

import ast
import asyncio
import contextlib
import time
from typing import Any

from chordal_cluster.queue import celery_app
from chordal_cluster.store.backlog import ClusterLoad
from chordal_schemas.errors import ChordalError

ENDINGS = {"failed": "task-failed", "cancelled": "task-revoked"}


class Tasks:
    """Stands between Celery's events and Flower's state. For use on Flower's loop."""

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
            self._state.event(
                {
                    "type": ENDINGS[fate],
                    "uuid": task_id,
                    "hostname": task.worker.hostname,
                    "clock": task.clock + 1,
                    "timestamp": time.time(),
                    # With a time here, the worker would seem to be alive.
                    "local_received": None,
                    "exception": f"See: chordal status {self._open[task_id]['job']}",
                }
            )
