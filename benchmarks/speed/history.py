"""What 100,000 ended jobs cost Redis, and how fast they are listed, searched, opened and backed up.

Name a store's URL to use that in place of a folder. `--jobs N` makes fewer.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import time

import httpx2
from rig import Rig, until

import chordal
from harness.waiting import free_port

TEAM = """
name: bench
supervisor: {merge: "tools.py:merge"}
workers: {echo: {function: "tools.py:echo"}}
"""
WORDS = [
    "refund",
    "invoice",
    "order",
    "parcel",
    "address",
    "customer",
    "receipt",
    "payment",
    "warranty",
    "delivery",
]


def goal(number):
    return f"Ticket {number:06}: " + " ".join(random.Random(number).choices(WORDS, k=10))


async def run_jobs(rig, count):
    async def user(client, numbers):
        for n in numbers:
            plan = [{"worker": "echo", "input": n}]
            await client.run(goal(n), plan=plan, scope=f"customer-{n % 100}")

    async with chordal.AsyncClient(rig.folder, redis=rig.redis.url) as client:
        numbers = iter(range(count))
        await asyncio.gather(*(user(client, numbers) for _ in range(64)))


def used(rig):
    info = rig.redis.client.info("memory")
    return info["used_memory"] - info["mem_not_counted_for_evict"] - info["mem_clients_normal"]


def timed(name, calls):
    times = []
    for call in calls:
        began = time.perf_counter()
        call().raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
    print(f"{name}: median {statistics.median(times):.0f} ms, at most {max(times):.0f} ms")


def command(rig, *words):
    began = time.perf_counter()
    how = {"cwd": rig.folder, "env": rig.environment, "stdout": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "chordal", *words], check=True, **how)
    return time.perf_counter() - began


def over_http(rig):
    port, client = free_port(), chordal.Client(rig.folder, redis=rig.redis.url)
    serve = [sys.executable, "-m", "chordal", "serve", "--port", str(port)]
    with (log := rig.folder / "server.log").open("w") as file:
        rig.processes.append(
            subprocess.Popen(serve, cwd=rig.folder, env=rig.environment, stderr=file)
        )
    until(lambda: " is ready" in log.read_text())
    headers = {"authorization": f"Bearer {client.token_create('bench', 'operator').token}"}
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False)
    every = client.jobs(last=None)
    jobs, middle = random.Random(1).sample(every, 50), every[len(every) // 2]
    http.get("/v1/jobs")
    for name, query in {
        "the newest page": {},
        "a page from the middle": {
            "cursor": f"{middle.created_at.timestamp() * 1000:.0f}-{middle.id}"
        },
        "a page of one scope": {"scope": "customer-7"},
        "a search for a common word": {"search": "warranty"},
        "a search that only the oldest job matches": {"search": "Ticket 000000"},
        "a state that no job has": {"state": "failed"},
    }.items():
        timed(name, [lambda query=query: http.get("/v1/jobs", params=query)] * 9)
    timed("opening a job", [lambda job=job: http.get(f"/v1/jobs/{job.id}") for job in jobs])
    print(f"`status` by a part of an id: {command(rig, 'status', jobs[1].id[:8]):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", nargs="?")
    parser.add_argument("--jobs", type=int, default=100_000)
    given = parser.parse_args()
    with Rig(team=TEAM) as rig:
        with (rig.folder / "tools.py").open("a") as file:
            file.write("\ndef merge(job):\n    return job.subtasks[0].output\n")
        redis, empty = rig.redis.client, used(rig)
        rig.start("supervisor", 32)
        rig.start("worker", 32)
        asyncio.run(run_jobs(rig, given.jobs))
        print(f"with no store: {(used(rig) - empty) / given.jobs:,.0f} bytes a job", flush=True)

        rig.environment["CHORDAL_STORE_URL"] = given.store or (rig.folder / "store").as_uri()
        (rig.folder / "team.yaml").write_text(f"{TEAM}archive_seconds: 0")
        rig.start("supervisor", 32)
        began = time.perf_counter()
        until(lambda: redis.hlen("chordal:bench:archived") == given.jobs, limit=3600)
        print(f"moved in {time.perf_counter() - began:.0f} s")
        until(lambda: not redis.info("memory")["lazyfree_pending_objects"])
        time.sleep(5)  # Redis shrinks its tables a little later.
        megabytes = (used(rig) - empty) / 1e6
        print(f"with a store: {megabytes:.0f} MB, {megabytes * 1e6 / given.jobs:,.0f} bytes a job")
        over_http(rig)

        print(f"backup: {command(rig, 'backup', 'backup'):.0f} s", flush=True)
        with Rig(team=TEAM) as new:
            new.environment["CHORDAL_STORE_URL"] = rig.environment["CHORDAL_STORE_URL"]
            print(f"restore: {command(new, 'restore', os.fspath(rig.folder / 'backup')):.0f} s")


main()
