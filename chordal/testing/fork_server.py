"""Does the slow imports once, then forks a fresh supervisor or worker for each line on stdin.

So each test has processes of its own, with its own environment and its team's code newly loaded.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from chordal_schemas.errors import ChordalError

SLOTS = 32
SLOW_IMPORTS = (
    "chordal.extensions",
    *("chordal_supervisor.tasks", "chordal_supervisor.model.loop", "chordal_worker_pool.tasks"),
    *("chordal_worker_pool.kinds.agent.loop", "chordal_cluster.workspace.tools.read"),
    *("chordal_cluster.team.team_file", "chordal_cluster.queue.celery_patches"),
    *("chordal_cluster.models.providers.compatible_chat", "chordal_cluster.search.indexing"),
    *("celery.apps.worker", "celery.backends.redis", "celery.app.amqp", "celery.app.control"),
    *("celery.concurrency.thread", "celery.events.dispatcher", "celery.worker.components"),
    *("celery.worker.control", "celery.worker.strategy"),
    *("aiohttp", "openai.resources.chat", "pydantic_ai.providers.openai"),
)


def preload() -> None:
    import genai_prices
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    ModelMessagesTypeAdapter.validate_json("[]")
    with contextlib.suppress(LookupError):
        genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "none", provider_id="openai")


def _serve(order: dict[str, Any]) -> NoReturn:
    from chordal import extensions
    from chordal.testing import fakes, scripted_team
    from chordal_cluster.runtime.node import ProcessOptions
    from chordal_cluster.settings import Settings
    from chordal_cluster.team import team_code
    from chordal_supervisor import tasks as supervisor
    from chordal_worker_pool import tasks as worker

    for folder in order["team_folders"]:  # So that they yield to its own team's.
        team_code.enter(Path(folder))
    settings = Settings.read(team=order["team"])
    team = scripted_team.load(order["team"] and Path(order["team"]), order["url"])
    given = extensions.built_in(fakes.Fakes(order["url"], order["fakes"]))
    options = ProcessOptions(settings.redis or "", SLOTS, owner=order["owner"], is_local=True)
    if order["role"] == "supervisor":
        supervisor.serve(team, settings, options, given)
    worker.serve(team, [], settings, options, given)


def _become(order: dict[str, Any]) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        log = os.open(order["log"], os.O_WRONLY | os.O_APPEND)
        for descriptor, source in enumerate([os.open(os.devnull, os.O_RDONLY), log, log]):
            os.dup2(source, descriptor)
        os.chdir(order["cwd"])
        os.environ.clear()
        os.environ.update(order["environment"])
        sys.path[:] = order["path"]
        _serve(order)
    except ChordalError as error:
        print(error, file=sys.stderr, flush=True)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(2)


def main() -> None:
    gc.disable()
    preload()
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        print(os.fork() or _become(json.loads(line)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
