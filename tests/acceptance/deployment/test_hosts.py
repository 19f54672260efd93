"""Redis, a supervisor and two workers, each on a host of its own: a network namespace."""

import contextlib
import json
import subprocess
import sys
from collections import Counter

from harness.cluster import PRELUDE
from harness.processes import clean_environment
from harness.redis_server import RedisServer
from harness.waiting import until

HOSTS = ["redis", "supervisor", "lost", "kept"]
TEAM = """
name: sums
supervisor: {plan: tools.py:plan, merge: tools.py:total}
workers:
  adder: {description: Adds up a file., function: tools.py:add}
"""
CODE = """
def plan(job):
    return [{"input": path.name} for path in sorted(Path(job.workspace).iterdir())]

def add(assignment):
    mark("began", assignment.workspace)
    hold("work")
    numbers = Path(assignment.workspace, assignment.input).read_text().split()
    return sum(map(int, numbers)) + int(os.environ.get("ERROR", 0))

def total(outputs):
    return sum(outputs)
"""


def test_a_job_gets_the_right_answer_although_a_workers_host_is_cut_off(tmp_path, hosts):
    files = tmp_path / "files"
    files.mkdir()
    for n in range(8):
        (files / f"{n}.txt").write_text(" ".join(map(str, range(n * 100, n * 100 + 100))))
    for host in HOSTS[1:]:
        (tmp_path / host / "scratch").mkdir(parents=True)
        (tmp_path / host / "team.yaml").write_text(TEAM)
        (tmp_path / host / "tools.py").write_text(PRELUDE + CODE)

    with contextlib.ExitStack() as stack:
        network = hosts(HOSTS)
        place = {"host": network.address("redis"), "prefix": network.on("redis")}
        redis = RedisServer(tmp_path / "redis", login="across-hosts", **place)
        stack.callback(redis.kill)

        def start(host, *words, **variables):
            variables |= {"CHORDAL_REDIS_URL": redis.url, "CHORDAL_LEASE_SECONDS": "2"}
            process = subprocess.Popen(
                [*network.on(host), sys.executable, "-m", "chordal", *words],
                cwd=tmp_path / host,
                env=clean_environment() | variables | {"TMPDIR": str(tmp_path / host / "scratch")},
                stdout=subprocess.PIPE,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def began(host):
            marks = tmp_path / host / "began.marks"
            return marks.read_text().splitlines() if marks.exists() else []

        start("supervisor", "supervisor")
        # Its results are wrong, so the answer shows whether any was taken after it was cut off.
        lost = start("lost", "worker", "--concurrency", "2", ERROR="1000000")
        start("kept", "worker", "--concurrency", "2")
        run = start("supervisor", "run", "--workspace", str(files), "--json")
        until(lambda: min(len(began("lost")), len(began("kept"))) >= 2)

        network.cut_off("lost")
        for host in ("lost", "kept"):
            (tmp_path / host / "work.released").touch()
        job = json.loads(run.communicate(timeout=90)[0])

        assert (job["state"], job["answer"]) == ("done", sum(range(800)))
        assert Counter(each["attempts"] for each in job["subtasks"]) == {1: 8}
        assert sum(each["crashes"] > 0 for each in job["subtasks"]) >= 2
        assert lost.poll() is None
        for host in ("lost", "kept"):
            assert all(path.startswith(str(tmp_path / host)) for path in began(host))
