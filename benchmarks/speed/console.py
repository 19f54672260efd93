"""How long the console's pages take with 10,000 subtasks or requests, and with 100,000 rows."""

import asyncio
import statistics
import subprocess
import sys
import time

import httpx2
from customers import fill_ledger
from rig import Rig, until

import chordal
from harness.waiting import free_port

TEAM = """
name: bench
limits: {subtasks: 200000}
supervisor: {merge: "tools.py:merge"}
workers:
  echo: {function: "tools.py:echo"}
  edit: {function: "tools.py:edit"}
  pay: {function: "tools.py:echo", approval: true}
"""
TABLE = ["", "?sort=output.euros", "?search=supplier+77", "?column=input.euros&condition=>990"]
TABS = ["?row=5000", "/timeline", "/cost", "/files", "/subtasks/5000", "/fork?redo=7"]
INBOX = ["", "?search=supplier+77", "?kind=question", "/review"]


def rows(count):
    return [
        {"number": n, "supplier": f"Supplier {n % 997}", "euros": n * 37 % 1000}
        for n in range(count)
    ]


def serve(rig, client):
    port = free_port()
    command = [sys.executable, "-m", "chordal", "serve", "--port", str(port)]
    with (log := rig.folder / "server.log").open("w") as file:
        rig.processes.append(
            subprocess.Popen(command, cwd=rig.folder, env=rig.environment, stderr=file)
        )
    until(lambda: " is ready" in log.read_text())
    headers = {"authorization": f"Bearer {client.token_create('bench', 'operator').token}"}
    how = {"headers": headers, "trust_env": False, "timeout": 120}
    return httpx2.Client(base_url=f"http://127.0.0.1:{port}", **how)


def measure(http, title, start, paths):
    print(f"{title}: the first look, and the median of the next 9")
    for path in paths:
        times = []
        for _ in range(10):
            began = time.perf_counter()
            http.get(start + path).raise_for_status()
            times.append((time.perf_counter() - began) * 1000)
        print(f"  {times[0]:6.0f} ms {statistics.median(times[1:]):6.0f} ms  {path}", flush=True)


def run(client, worker, each="$input", **given):
    job = client.run("Go", plan=[{"id": "rows", "worker": worker, "each": each}], **given)
    assert job.state == ("waiting" if worker == "pay" else "done"), job.error
    return f"/jobs/{job.id}"


def tables(rig, client, http):
    for count in (10_000, 100_000):
        measure(http, f"{count:,} rows", run(client, "echo", input=rows(count)), TABLE + TABS)


def files(rig, client, http):
    (folder := rig.folder / "documents").mkdir()
    names = [f"{number}.txt" for number in range(10_000)]
    job = run(client, "edit", input=names, workspace=folder)
    measure(http, "10,000 subtasks that each wrote a file", job, ["", "/files"])
    for name in names:
        (folder / name).write_text(f"Invoice {name}")
    job = run(client, "echo", "$files/*", workspace=folder)
    measure(http, "10,000 documents", job, ["", *TABS])


def one_jobs_requests(rig, client, http):
    job = run(client, "pay", input=rows(10_000))
    measure(http, "One job's 10,000 requests", "/inbox", INBOX)
    measure(http, "That job", job, ["", *TABS])


def many_jobs_requests(rig, client, http):
    async def submit(client, given):
        for row in given:
            await client.run("Pay", plan=[{"worker": "pay", "input": row}], scope=row["supplier"])

    async def submit_all():
        async with chordal.AsyncClient(rig.folder, redis=rig.redis.url) as client:
            given = iter(rows(10_000))
            await asyncio.gather(*(submit(client, given) for _ in range(64)))

    asyncio.run(submit_all())
    measure(http, "10,000 jobs with a request each", "/inbox", INBOX)
    others = ["/jobs", "/jobs?search=no+such+words", "/cluster", "/chat/all"]
    measure(http, "Other pages meanwhile", "", others)


def money(rig, client, http):
    month = f"/money?period={fill_ledger(rig.redis.client):%Y-%m}"
    measure(http, "10,000 customers", month, ["", "&search=77", "&scope=customer-7"])
    measure(http, "The same, over two months' days", "/money?period=30", [""])


for part in (tables, files, one_jobs_requests, many_jobs_requests, money):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        with Rig(team=TEAM) as rig, chordal.Client(rig.folder, redis=rig.redis.url) as client:
            with (rig.folder / "tools.py").open("a") as file:
                file.write("\ndef merge(job):\n    return len(job.subtasks)\n")
            rig.start("supervisor", 32)
            rig.start("worker", 32)
            part(rig, client, serve(rig, client))
