"""One test's cluster: a team folder, a Redis, and the processes that the test starts."""

import itertools
import textwrap

import chordal
from chordal_schemas.events import _BY_KIND
from harness.processes import Process, clean_environment
from harness.redis_server import RedisServer
from harness.waiting import until

# What each team's tools.py starts with. `mark` and `marks` count side effects in a file, outside
# Chordal's own records. `hold` blocks until the test calls `release`.
PRELUDE = """\
import asyncio, os, signal, time
from pathlib import Path
from pydantic import BaseModel

HERE = Path(__file__).parent


def mark(name, text=""):
    with (HERE / f"{name}.marks").open("a") as file:
        file.write(f"{text}\\n")
    return len((HERE / f"{name}.marks").read_text().splitlines())


def hold(name):
    while HERE.exists() and not (HERE / f"{name}.released").exists():
        time.sleep(0.02)
"""


class Cluster:
    def __init__(self, folder, model=None, redis=None):
        self.root = folder
        self.folder = folder / "team"
        self.folder.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.redis = redis or RedisServer(folder / "redis")
        self.url = self.redis.url
        self.model = model
        self.processes = []
        self._numbers = itertools.count()
        self._client = None
        self.team_path = self.folder
        self.environment = clean_environment() | {
            "CHORDAL_REDIS_URL": self.redis.url,
            "CHORDAL_HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
        }
        if model:
            # Any model of these providers, such as openai-chat:scripted, is the scripted one.
            self.environment |= {
                "CHORDAL_MODEL": "openai-chat:scripted",
                "OPENAI_BASE_URL": f"{model.url}/v1",
                "OPENAI_API_KEY": "sk-scripted-0123456789",
            }

    def write(self, name, text):
        """Write a file in the team's folder. MODEL_URL stands for the scripted server."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n")
        path.write_text(text.replace("MODEL_URL", self.model.url) if self.model else text)
        return path

    def team(self, text, code="", folder="."):
        self.write(f"{folder}/team.yaml", text)
        self.write(f"{folder}/tools.py", PRELUDE + textwrap.dedent(code))
        self._forget_client()
        return self

    def use(self, team_path):
        """Use a team that is somewhere else, such as an example."""
        self.team_path = team_path
        self._forget_client()
        return self

    def _forget_client(self):
        if self._client:
            self._client.close()
        self._client = None

    @property
    def client(self):
        self._client = self._client or chordal.Client(self.team_path, redis=self.url)
        return self._client

    def spawn(self, *words, stdin="", namespace=None, **variables):
        environment = self.environment | {"CHORDAL_TEAM": str(self.team_path)} | variables
        environment = {name: str(value) for name, value in environment.items() if value is not None}
        prefix = self.root / f"{next(self._numbers)}-{words[0].strip('-')}"
        self.processes.append(Process(words, environment, self.folder, prefix, stdin, namespace))
        return self.processes[-1]

    def cli(self, *words, **how):
        return self.spawn(*words, **how).wait()

    def ready(self, *processes):
        for process in processes:
            until(lambda p=process: " is ready" in p.log or not p.alive)
        for process in processes:
            assert " is ready" in process.log, process.log
        return processes[0] if len(processes) == 1 else processes

    def supervisor(self, *words, **variables):
        return self.ready(self.spawn("supervisor", *words, **variables))

    def worker(self, *words, **variables):
        return self.ready(self.spawn("worker", *words, **variables))

    def start(self, *worker_words):
        """Returns the supervisor and the worker."""
        return self.ready(self.spawn("supervisor"), self.spawn("worker", *worker_words))

    def submit(self, goal="The goal.", **given):
        return self.client.submit(goal, **given).id

    def wait(self, job):
        found = self.client.wait(job, timeout=60)
        assert found.state not in ("pending", "running"), self.logs()
        assert not (self.model and self.model.errors), self.model.errors[0]
        return found

    def run(self, goal="The goal.", **given):
        return self.wait(self.submit(goal, **given))

    def states(self, job):
        return {each.id: each.state for each in self.client.status(job).subtasks}

    def events(self, job, kind):
        assert kind in _BY_KIND, f"no event is called {kind}, so none could ever be found"
        return [each for each in self.client.events(job) if each.kind == kind]

    def marks(self, name):
        path = self.folder / f"{name}.marks"
        return path.read_text().splitlines() if path.exists() else []

    def release(self, name):
        (self.folder / f"{name}.released").touch()

    def reset(self):
        """Between tests that share a cluster."""
        for path in [*self.folder.rglob("*.marks"), *self.folder.rglob("*.released")]:
            path.unlink()

    def logs(self):
        return "\n".join(process.log[-6000:] for process in self.processes)

    def close(self):
        self._forget_client()
        for process in self.processes:
            process.kill(with_children=True)
        self.redis.kill()
