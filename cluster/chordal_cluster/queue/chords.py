"""One round is one Celery chord, whose header tasks are held until they can run.

The chord is declared at full size. Each header is then sent by itself, as often as need be, always
with the same task id and index, so that its slot counts once.
"""

from typing import Any

from celery.app.task import Context

from chordal_cluster.queue.celery_app import MERGE, PLAN, SUBTASK
from chordal_cluster.store.rows import Message


def declare(app: Any, chord: str, size: int) -> str:
    """Returns the prefix of the keys that Celery keeps for the chord."""
    app.backend.set_chord_size(chord, size)
    return str(app.backend.get_key_for_group(chord).decode())


def send(app: Any, message: Message, producer: Any) -> None:
    if message.number == 0:
        task, options = (MERGE if message.chord else PLAN), _supervisor(message)
    else:
        task, options = SUBTASK, _header(app, message)
    shown = {"argsrepr": "()", "kwargsrepr": repr(options["kwargs"])}
    app.send_task(task, producer=producer, declare=[], add_to_parent=False, **shown, **options)


def fill(app: Any, message: Message, state: str) -> None:
    """Fill the slot of a subtask that settled without its task returning."""
    header = _header(app, message)
    request = Context(
        id=header["task_id"], group=message.chord, group_index=message.slot, chord=header["chord"]
    )
    app.backend.on_chord_part_return(request, "SUCCESS", state)


def _header(app: Any, message: Message) -> dict[str, Any]:
    body = _supervisor(message)
    return {
        "kwargs": body["kwargs"] | {"number": message.number, "subtask": message.subtask},
        "queue": message.queue,
        # A fresh task id would count as a second finisher and fire the merge early.
        "task_id": f"{message.chord}.{message.number}",
        "shadow": f"{message.team}.{message.worker}",
        "ignore_result": True,
        "group_id": message.chord,
        "group_index": message.slot,
        # Immutable, so that the body is not handed a list as long as the round.
        "chord": app.signature(MERGE, kwargs=body.pop("kwargs"), options=body, immutable=True),
    }


def _supervisor(message: Message) -> dict[str, Any]:
    step = "merge" if message.chord else "plan"
    return {
        "kwargs": {"team": message.team, "job": message.job, "chord": message.chord},
        "queue": message.merge_queue,
        "task_id": f"{message.chord or message.job}.{step}",
        "shadow": f"{message.team}.{step}",
        "ignore_result": True,
    }
