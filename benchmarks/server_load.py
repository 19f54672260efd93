"""One server process under load: open streams, and requests a second."""

import asyncio
import json
import resource
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import aiohttp
import psutil

from harness.cluster import Cluster
from harness.server import Server

TEAM = """
name: load
supervisor: {merge: collect}
workers: {w: {function: "tools.py:work"}}
"""
CODE = "def work(assignment): return 1"
STREAMS, CLIENTS, JOBS = 1000, 50, 10_000
JOB = {"goal": "Count to one.", "plan": [{}]}


async def call(http, method, path, body=None):
    async with http.request(method, path, json=body) as reply:
        return await reply.json()


async def by_clients(count, action):
    """The results, and how many there were a second."""
    numbers, results, began = iter(range(count)), [], time.monotonic()

    async def client():
        for number in numbers:
            results.append(await action(number))

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return results, count / (time.monotonic() - began)


async def streams(http, server, jobs, name):
    """Nothing serves the jobs yet. Each is cancelled, 100 a second, which ends its streams."""
    opened, delays = asyncio.Semaphore(0), []

    async def listen(job):
        async with http.get(f"/v1/jobs/{job}/events") as reply:
            opened.release()
            async for line in reply.content:
                if b'"job_cancelled"' in line:
                    at = datetime.fromisoformat(json.loads(line.removeprefix(b"data: "))["at"])
                    delays.append(1000 * (time.time() - at.timestamp()))

    listeners = [asyncio.create_task(listen(jobs[n % len(jobs)])) for n in range(STREAMS)]
    for _ in listeners:
        await opened.acquire()
    await asyncio.sleep(6)
    process = psutil.Process(server.process.pid)
    memory = process.memory_info().rss / 1e6
    connections = len(server.cluster.redis.client.client_list()) - 1
    for job in jobs:
        listeners.append(asyncio.create_task(call(http, "POST", f"/v1/jobs/{job}/cancel")))
        await asyncio.sleep(0.01)
    await asyncio.gather(*listeners)
    assert len(delays) == STREAMS
    p95 = statistics.quantiles(delays, n=20)[-1]
    print(f"{STREAMS} streams of {name}: {memory:.0f} MB, {connections} connections, ", end="")
    print(f"p95 {p95:.0f} ms")


async def measure(server, token):
    async with aiohttp.ClientSession(
        server.url,
        headers={"authorization": f"Bearer {token}"},
        connector=aiohttp.TCPConnector(limit=0),
        raise_for_status=True,
    ) as http:
        made, rate = await by_clients(JOBS, lambda _: call(http, "POST", "/v1/jobs", JOB))
        jobs = [each["id"] for each in made]
        print(f"POST /v1/jobs: {rate:.0f} a second")
        read, rate = await by_clients(JOBS, lambda n: call(http, "GET", f"/v1/jobs/{jobs[n]}"))
        assert len({each["id"] for each in read}) == JOBS
        print(f"GET /v1/jobs/ID: {rate:.0f} a second")
        await streams(http, server, jobs[:STREAMS], "as many jobs")
        await streams(http, server, jobs[-1:], "one job")


def main():
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder)).team(TEAM, CODE)
        try:
            server, most = Server(cluster), resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
            token = cluster.cli("token", "create", "load", "--role", "operator", "--json").json
            asyncio.run(measure(server, token["token"]))
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
