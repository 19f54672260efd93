"""Runs the services of docker-compose.yml and deploy/kubernetes as processes, with no container.

Each keeps its command and environment. Only addresses and volumes change, to free ports on
loopback and to folders.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.redis_server import program
from harness.waiting import free_port, until

# How each program is asked for its version, and the oldest that can read the deployment files.
VERSIONS = {
    "docker-compose": ("version --short", (2, 24)),
    "kubectl": ("version --client", (1, 27)),
    "kube-apiserver": ("--version", (1, 30)),
    "etcd": ("--version", (3, 4)),
}


@functools.cache
def tool(name):
    """Skips the test unless PATH has a version of the program that works, and is new enough."""
    question, oldest = VERSIONS[name]
    for path in filter(None, (shutil.which(name, path=each) for each in os.get_exec_path())):
        ran = subprocess.run([path, *question.split()], capture_output=True, text=True)
        found = re.search(r"(\d+)\.(\d+)\.", ran.stdout)  # conda-forge's Compose says "dev".
        if ran.returncode == 0 and (not found or (*map(int, found.groups()),) >= oldest):
            return path
    pytest.skip(f"PATH has no {name} {oldest[0]}.{oldest[1]} or later; .ci/tools installs it")


def documented(start):
    """The commands in the guides to deploying and backing up that begin with `start`."""
    pages = [ROOT / "docs/how-to" / name for name in ("deploy.md", "upgrade-and-back-up.md")]
    text = "".join(page.read_text() for page in pages)
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    return re.findall(rf"^{re.escape(start)}(?:.|\n(?=FLOWER))*", blocks, re.MULTILINE)


def write_passwords(folder):
    """Writes .env as the docs say to, and returns what is in it."""
    subprocess.run(documented("(umask")[0], shell=True, cwd=folder, check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().splitlines())


class Services:
    """Stands in for a cluster's `RedisServer` too."""

    def __init__(self, folder, password):
        self.folder = folder
        (folder / "data").mkdir()
        self.ports = {port: free_port() for port in ("6379", "8300", "5555", "9555")}
        self.url = f"redis://:{password}@127.0.0.1:{self.ports['6379']}/0"
        self._redis = None
        folders = [Path(sys.executable).parent, Path(program()).parent, os.environ["PATH"]]
        dockerfile = (ROOT / "deploy/Dockerfile").read_text()
        copied = re.search(r"AS team\nCOPY (\S+) /\n", dockerfile)[1]
        self.team = ROOT / copied
        self._image = {"PATH": ":".join(map(str, folders)), "CHORDAL_TEAM": str(self.team)}

    def _local(self, text):
        text = text.replace("port 6379\n", "bind 127.0.0.1\nport 6379\n")
        text = re.sub(r"^(file://)?/(store|backups)\b", rf"\1{self.folder}/\2", text)
        text = text.replace("@redis:", "@127.0.0.1:").replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"\b(6379|8300|5555|9555)\b", lambda port: str(self.ports[port[0]]), text)

    def _how(self, command, environment):
        variables = {name: self._local(value) for name, value in environment.items() if value}
        return [self._local(word) for word in command], self._image | variables

    def run(self, command, environment, **how):
        words, variables = self._how(command, environment)
        return subprocess.run(words, env=variables, cwd=self.folder / "data", **how).returncode

    def start_redis(self, command, environment, check):
        words, variables = self._how(command, environment)
        self._redis = subprocess.Popen(words, env=variables, cwd=self.folder / "data")
        until(lambda: self._redis.poll() is not None or self.run(check, environment) == 0)
        assert self._redis.poll() is None

    def start(self, cluster, arguments, environment):
        words, variables = self._how(arguments, environment)
        return cluster.spawn(*words, **{"CHORDAL_REDIS_URL": None} | variables)

    def kill(self):
        if self._redis:
            self._redis.kill()
            self._redis.wait()
