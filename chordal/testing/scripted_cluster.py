"""The Redis, processes and scripted server behind the `chordal_client` fixture."""

import contextlib
import dataclasses
import inspect
import itertools
import json
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import psutil
import redis

from chordal.client import Client
from chordal.local.redis_server import LocalRedis
from chordal.testing import messages, scripted_team
from chordal.testing.scripted_model import ScriptedModel, ScriptError
from chordal.testing.server import Response, Server
from chordal_cluster import event_loops
from chordal_cluster.models.catalog import KEY_VARIABLES
from chordal_cluster.programs import process_trees
from chordal_cluster.team import team_code
from chordal_cluster.team.team_code import promises_no_effect
from chordal_schemas import size_limits
from chordal_schemas.errors import ChordalError, SetupError
from chordal_schemas.text import suggestion

DATABASES = 16
Fake = Callable[..., Any]
TRACEBACK = re.compile(r"(?ms)^\d[^\n]*\nTraceback \(most.*?(?=^\d{4}-\d\d-\d\d |\Z)")


class Session:
    """What the tests of one pytest process share: a private Redis, and the fork server."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        command = [sys.executable, "-P", "-m", "chordal.testing.fork_server"]
        env = os.environ | {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"}
        self._forks = Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=env)
        self.redis = LocalRedis(folder)
        self.redis.hold()

    def new_path(self, suffix: str) -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"

    def fork(self, **order: Any) -> int:
        assert self._forks.stdin
        assert self._forks.stdout
        here = {"cwd": os.getcwd(), "path": sys.path, "owner": self._forks.pid}
        here["team_folders"] = team_code.entered()
        print(json.dumps(here | order), file=self._forks.stdin, flush=True)
        return int(self._forks.stdout.readline())

    def close(self) -> None:
        self._forks.kill()
        self._forks.communicate()
        self.redis.release()


class ScriptedCluster:
    """One team's supervisor and worker, for one test."""

    def __init__(
        self,
        session: Session,
        database: int,
        path: Path | None,
        model: ScriptedModel,
        fakes: Mapping[str, Fake],
    ) -> None:
        if database >= DATABASES:
            raise ScriptError(f"One test can make at most {DATABASES} clients.")
        self.url = f"{session.redis.url}?db={database}"
        self._session, self._path, self._model, self._fakes = session, path, model, fakes
        self._server = Server(self._respond)
        self._processes: dict[int, Path] = {}
        self._tracebacks_shown = 0
        self._failure: BaseException | None = None
        self._failure_raised = False
        self.client = Client(path, redis=self.url)
        for name in ("run", "wait", "watch", "status"):
            setattr(self.client, name, self._checked(getattr(self.client, name)))

    def start(self) -> None:
        handle = self.client._async._cluster
        handle.settings = dataclasses.replace(handle.settings, replicas=0, store=None)
        handle.team = scripted_team.load(self._path, self._server.url)
        self._role_names = self._named_roles()
        for name in self._fakes:
            if (hint := handle.team.unknown_tool(name)) is not None:
                raise ScriptError(f'The team has no tool "{name}". {hint}')
        unproxied = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
        environment = os.environ | {"CHORDAL_REDIS_URL": self.url, "CHORDAL_REDIS_REPLICAS": "0"}
        environment |= {"no_proxy": unproxied, "CHORDAL_STORE_URL": ""}
        # Other frameworks' clients want a key as they are made, although none is ever called.
        environment = (
            dict.fromkeys(itertools.chain(*KEY_VARIABLES.values()), "scripted") | environment
        )
        team, fakes = self._path and str(self._path), list(self._fakes)
        order = {"team": team, "url": self._server.url, "fakes": fakes, "environment": environment}
        for role in ("supervisor", "worker"):
            (log := self._session.new_path(f"-{role}.log")).touch()
            self._processes[self._session.fork(role=role, log=str(log), **order)] = log
        for pid, log in self._processes.items():
            while " is ready" not in log.read_text(errors="replace"):
                if not psutil.pid_exists(pid):
                    raise SetupError(log.read_text(errors="replace").strip())
                time.sleep(0.005)

    def _named_roles(self) -> dict[str, str]:
        """A sub-team's worker may go by its bare name, if no other role has that."""
        roles = list(scripted_team.roles(self.client._async._cluster.team))
        bare = [role for _, role, _ in roles]
        names = {
            name: role if role in self._model.scripts and bare.count(role) == 1 else name
            for _, role, name in roles
        }
        for role in self._model.scripts.keys() - set(names.values()):
            hint = suggestion(role, names)
            raise ScriptError(f'The team has no role "{role}" that calls a model. {hint}')
        return names

    def _respond(self, path: str, headers: dict[str, str], body: Any) -> Response:
        try:
            if path == "/fake":
                return Response.of(self._run_fake(**body))
            asked = messages.Asked(body["model"], headers, body, [])
            asked.role = self._role_names[asked.model]
            messages.read_chat(asked)
            # After a job, a team with `memory` asks its supervisor for a lesson.
            is_lesson = asked.model.endswith("supervisor") and not asked.tools
            reply = messages.Reply("No lesson.") if is_lesson else self._model.reply(asked)
            return Response.of(messages.write_chat(asked, reply))
        except BaseException as error:  # Such as pytest's own outcomes, which are no Exception.
            self._fail(error)
            return Response.of({"raised": "The test failed.", "error": {}}, 401)

    def _run_fake(self, tool: str, arguments: dict[str, Any], hidden: dict[str, Any]) -> object:
        fake = self._fakes[tool]
        signature = inspect.signature(fake)
        if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
            arguments = {k: v for k, v in arguments.items() if k in signature.parameters}
        arguments |= {name: each for name, each in hidden.items() if name in signature.parameters}
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise ScriptError(f'The fake of "{tool}" cannot take {arguments}: {error}.') from None
        try:
            result = fake(**arguments)
            if inspect.iscoroutine(result):
                result = event_loops.team.run(result)
        except AssertionError:
            raise
        except Exception as error:
            traceback.print_exc()
            raised = f"{type(error).__name__}: {error}"
            return {"raised": raised, "known": promises_no_effect(error)}
        return {"result": size_limits.as_result(result)}

    def _fail(self, error: BaseException) -> None:
        """Ends every job, so that the test does not wait for the rest of its work."""
        self._failure = self._failure or error
        for job in self.client.jobs():
            with contextlib.suppress(ChordalError):
                self.client.cancel(job.id)

    def _checked(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """After each call that waits, it shows tools' tracebacks and raises what a script did."""

        def checked(*arguments: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            result = method(*arguments, **named)
            self.check()
            return result

        return checked

    def check(self) -> None:
        __tracebackhide__ = True
        logs = (log.read_text(errors="replace") for log in self._processes.values())
        found = sorted(each for text in logs for each in TRACEBACK.findall(text))
        sys.stderr.writelines(found[self._tracebacks_shown :])
        self._tracebacks_shown = len(found)
        if self._failure and not self._failure_raised:
            self._failure_raised = True
            raise self._failure

    def close(self) -> None:
        self.client.close()
        family: list[psutil.Process] = []
        for pid in self._processes:
            with contextlib.suppress(psutil.Error):
                (process := psutil.Process(pid)).suspend()
                family += process.children(recursive=True)
                process.kill()
        # Each one's heartbeat outlives it by a moment, to end its programs and delete its files.
        deadline = time.monotonic() + 3
        while (family := process_trees.living(family)) and time.monotonic() < deadline:
            time.sleep(0.005)
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._server.close()
        with redis.Redis.from_url(self.url) as store:
            store.flushdb()
