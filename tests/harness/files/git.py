"""A user's repository, and agents that run given commands in a copy of it."""

import os
import re
import subprocess
from pathlib import Path

from harness.model import call, subtask

TEAM = """
name: coders
supervisor: {merge: collect}
workers:
  coder: {tools: [Bash, Write, {use: "tools.py:ask", approval: true, duplicates: allow}]}
"""
CODE = 'ask = lambda: "Yes."'
ALONE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def commit(path, message=None):
    return (
        f"echo {message or path} >> {path}; git add -A; git commit -qm '{message or f'Add {path}'}'"
    )


class Clone:
    def __init__(self, folder, *options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.sh(f"git init -q -b main {' '.join(options)}")
        self.sh("git config user.name User && git config user.email user@example.com")

    def sh(self, command):
        done = subprocess.run(
            ["bash", "-ec", command], cwd=self.folder, capture_output=True, env=os.environ | ALONE
        )
        assert done.returncode == 0, done.stderr.decode()
        return os.fsdecode(done.stdout).removesuffix("\n")

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(os.fsencode(content))

    def commit(self, message, files):
        self.write(files)
        return self.sh(f"git add -A && git commit -qm '{message}' && git rev-parse HEAD")

    def log(self, branch="work", shape="%s"):
        """What the branch adds, oldest first."""
        return self.sh(f"git log --reverse --format='{shape}' main..{branch}").splitlines()

    def changes(self, branch="work"):
        commits = self.log(branch, "%H")
        return [self.sh(f"git show --name-only --format= {each}").split() for each in commits]

    def state(self):
        """Every file, git's own too, but for its objects."""
        files = (each for each in self.folder.rglob("*") if each.is_file())
        named = {str(each.relative_to(self.folder)): each for each in files}
        return {
            n: file.read_bytes() for n, file in named.items() if not n.startswith(".git/objects")
        }


class Agents:
    """Each subtask's agent runs its commands, one call for each, and then answers."""

    def __init__(self, cluster, model):
        self.cluster, self.commands = cluster, {}
        self.said, self.prompts = {}, {}
        model.worker = self._reply

    def _reply(self, asked):
        name = re.match(r"Do ([\w-]+)", asked.prompt)[1]
        self.said[name], self.prompts[name] = asked.results, asked.prompt
        if asked.step >= len(self.commands[name]):
            return "Done."
        command = self.commands[name][asked.step]
        command = command() if callable(command) else command
        return call("Bash", command=command) if isinstance(command, str) else command

    def step(self, name, *commands, worker="coder", **more):
        self.commands[name] = commands
        return subtask(name, worker, **more)

    def run(self, folder, *plan, **given):
        job = self.cluster.run(plan=list(plan), workspace=folder, **given)
        assert job.state == "done", job.error
        return job

    def see(self, folder, *commands, **given):
        """What each command prints, in a job of its own."""
        self.run(folder, self.step("look", *commands), **given)
        return [each.removeprefix("The command printed nothing.") for each in self.said["look"]]

    def branch(self, job, name="work"):
        return self.cluster.client.apply(job.id, branch=name)
