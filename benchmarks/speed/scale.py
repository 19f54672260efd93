"""How Chordal alone holds up with size and time. Name measures to run only those."""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil
import workloads
from rig import HERE, Meter, Rig, model_server

import chordal

FUNCTIONS = """
name: bench
supervisor: {merge: collect}
workers:
  echo: {function: "tools.py:echo"}
  wait: {function: "tools.py:wait"}
  edit: {function: "tools.py:edit"}
"""
CHORDAL = os.path.join(os.path.dirname(sys.executable), "chordal")


def timed(rig, goal="", **given):
    with chordal.Client(rig.folder, redis=rig.redis.url) as client:
        began = time.perf_counter()
        job = client.run(goal, **given)
        assert job.state == "done", job.error
        return time.perf_counter() - began, job


def spread(figures, form=".2f"):
    """The median, then the least and the most."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def command_seconds(words, runs=7, **how):
    def once():
        began = time.perf_counter()
        subprocess.run([CHORDAL, *words], check=True, capture_output=True, **how)
        return time.perf_counter() - began

    return f"{spread([once() for _ in range(runs)])} s"


def stored_bytes(rig):
    """Of all keys. Redis's own total also moves with its clients' buffers."""
    sizes = rig.redis.client.pipeline(transaction=False)
    for key in rig.redis.client.scan_iter(count=1000):
        sizes.memory_usage(key, samples=0)
    return sum(filter(None, sizes.execute()))


def width():
    def echo(size):
        before = stored_bytes(rig)
        seconds, job = timed(rig, plan=[{"worker": "echo", "input": n} for n in range(size)])
        assert job.answer == list(range(size))
        return seconds, (stored_bytes(rig) - before) / 1e6

    small, large = [], []
    for _ in range(3):
        with Rig(team=FUNCTIONS) as rig:
            rig.start("supervisor", 32)
            rig.start("worker", 32, count=2)
            echo(100)
            # A shared machine's speed drifts, so the small jobs stand on both sides of the large.
            around = [echo(1000) for _ in range(3)]
            large.append(echo(10_000))
            around += [echo(1000) for _ in range(3)]
            small.append([statistics.mean(each) for each in zip(*around, strict=True)])
    for place, unit in enumerate(("s", "MB in Redis")):
        few, many = ([run[place] for run in runs] for runs in (small, large))
        ratios = [wide / narrow for narrow, wide in zip(few, many, strict=True)]
        yield f"1,000 and 10,000 functions: {spread(few)} and {spread(many)} {unit}"
        yield f"  which is {spread(ratios, '.1f')} times as much"


def processes():
    with Rig(team=FUNCTIONS) as rig:
        rig.start("supervisor", 32)
        for count, more in ((1, 1), (2, 1), (4, 2), (8, 4)):
            rig.start("worker", 8, count=more)
            plan = [{"worker": "wait"}] * (8 * count * 10)
            shares = [10 / timed(rig, plan=plan)[0] for _ in range(3)]
            yield f"{count} worker processes of 8 slots: {spread(shares, '.1%')} of linear"


def agents():
    with model_server() as url, Rig(url) as rig:
        rig.start("supervisor", 32)
        worker, goal = rig.start("worker", 500), "Goal: square 500 from 0"
        # Slow calls, so that all 500 are in flight together.
        plan = [s | {"instruction": s["instruction"][:-3] + "4"} for s in workloads.plan(goal)]
        with Meter(worker) as memory, Meter(psutil.Process(rig.redis.process.pid)) as redis:
            _, job = timed(rig, goal.removeprefix("Goal: "), plan=plan)
        assert job.answer.split() == workloads.right_answer(goal)
        yield f"500 agents in flight: {memory.megabytes:.0f} MB, the heartbeat process included"
        each = redis.cpu / 1500
        yield f"Redis: {each * 1000:.2f} ms of CPU a step, so {1 / each:,.0f} steps a second"


def idle():
    with model_server() as url, Rig(url) as rig:
        rig.start("supervisor", 32)
        rig.start("worker", 32, count=2)
        timed(rig, "square 8 from 0")
        time.sleep(2)
        with Meter(*(psutil.Process(p.pid) for p in (*rig.processes, rig.redis.process))) as meter:
            time.sleep(30)
        yield f"idle, a supervisor, two workers and Redis: {meter.cpu / 30:.1%} of a core"


def endurance():
    async def run_jobs(rig, worker):
        async with chordal.AsyncClient(rig.folder, redis=rig.redis.url) as client:
            for done in range(50, 10_001, 50):
                jobs = await asyncio.gather(*(client.run(plan=[{"input": n}]) for n in range(50)))
                assert [job.answer for job in jobs] == [[n] for n in range(50)]
                if done in (1000, 5000, 10_000):
                    held = f"{worker.memory_info().rss / 1e6:.1f} MB"
                    lines.append(
                        f"after {done:,} jobs: {held}, {len(worker.net_connections())} connections"
                    )
            return jobs[0].id

    lines = []
    with Rig(team=FUNCTIONS) as rig:
        rig.start("supervisor", 32)
        job = asyncio.run(run_jobs(rig, rig.start("worker", 32)))
        yield from lines
        for words in (["--help"], ["status", job], ["jobs"]):
            seconds = command_seconds(words, cwd=rig.folder, env=rig.environment)
            yield f"chordal {words[0]} with 10,000 jobs stored: {seconds}"


def start():
    with tempfile.TemporaryDirectory() as home:
        how = {
            "cwd": HERE.parents[1] / "examples/arithmetic",
            "env": os.environ | {"CHORDAL_HOME": home},
        }
        yield f"run of the arithmetic example, from nothing: {command_seconds(['run'], **how)}"
        yield f"chordal jobs, starting the local Redis: {command_seconds(['jobs'], **how)}"


def workspace():
    with Rig(team=FUNCTIONS) as rig:
        names = [f"part{n % 100}/file{n}.txt" for n in range(5000)]
        for name in names:
            (rig.folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            (rig.folder / "tree" / name).write_text(os.urandom(2000).hex())
        rig.start("supervisor", 32)
        rig.start("worker", 4, count=2)
        before = stored_bytes(rig)
        for narrow in (False, True):
            plan = [
                {"worker": "edit", "input": n, "files": [n] if narrow else None} for n in names[:50]
            ]
            seconds, job = timed(rig, plan=plan, workspace=rig.folder / "tree")
            assert [each.changed for each in job.subtasks] == [[name] for name in names[:50]]
            grown = (stored_bytes(rig) - before) / 1e6
            how = "again, each with `files`" if narrow else "5,000 files (20 MB), 50 subtasks"
            yield f"{how}: {seconds:.1f} s, {grown:.0f} MB in Redis so far"


MEASURES = [width, processes, agents, idle, endurance, start, workspace]

if __name__ == "__main__":
    for measure in MEASURES:
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for line in measure():
                print(line, flush=True)
