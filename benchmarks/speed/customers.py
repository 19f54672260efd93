"""How long a small job waits behind other customers' work, and how fast the ledger is read."""

import asyncio
import json
import random
import sys
from datetime import UTC, datetime, timedelta

from rig import Rig
from scale import FUNCTIONS, command_seconds, spread

import chordal
from chordal_cluster.store.redis.scripts import Script

SCOPES = 10_000
# Through the code that charges a real call, since a month cannot be waited for.
CHARGES = Script("""
for number = arg.first, arg.first + 999 do
  for _, worker in ipairs({'supervisor', 'refunds'}) do
    local account = account_of('bench', 'customer-' .. number)
    local bill = {team = 'bench', account = account, worker = worker, at = arg.at}
    bill.model = 'anthropic:claude-sonnet-5-5'
    charge_accounts(bill, {
      requests = 5, input_tokens = 21000 + number, output_tokens = 900, nano = 76500000,
    })
  end
end
""")


def queue():
    async def waits(rig, jobs, scope_of):
        async with chordal.AsyncClient(rig.folder, redis=rig.redis.url) as client:
            plan, items = [{"worker": "wait", "each": "$input"}], [0] * (10_000 // jobs)
            for n in range(jobs):
                await client.submit(plan=plan, input=items, scope=scope_of(n))
            while (await client.workers())[2].backlog < 8500:
                await asyncio.sleep(0.5)
            found = []
            for _ in range(9):
                await asyncio.sleep(random.random())
                job = await client.run(plan=[{"worker": "wait"}], scope="small", timeout=60)
                began = job.subtasks[0].started_at or datetime.now(UTC)
                found.append((began - job.created_at).total_seconds())
            return found

    for name, jobs, scope_of in (
        ("one job", 1, str),
        ("1,000 jobs of one scope", 1000, lambda n: "large"),
        ("1,000 jobs of 1,000 scopes", 1000, str),
    ):
        with Rig(team=FUNCTIONS) as rig:
            rig.start("supervisor", 32)
            rig.start("worker", 16, count=2)
            seconds = spread(asyncio.run(waits(rig, jobs, scope_of)))
        yield f"behind 10,000 subtasks of 1 s in {name}, a small job starts after {seconds} s"


def fill_ledger(redis):
    """Returns the last day of the month that it filled."""
    last = datetime.now(UTC).replace(day=1) - timedelta(1)
    for day in range(1, last.day + 1):
        for first in range(0, SCOPES, 1000):
            at = round(last.replace(day=day).timestamp() * 1000)
            redis.eval(CHARGES.source, 0, json.dumps({"first": first, "at": at}))
    return last


def ledger():
    with Rig(team=FUNCTIONS) as rig:
        redis = rig.redis.client
        before = redis.info("memory")["used_memory"]
        last = fill_ledger(redis)
        rows, used = 2 * SCOPES * last.day, redis.info("memory")["used_memory"] - before
        yield f"{SCOPES:,} scopes on {last.day} days: {used / 1e6:.0f} MB, {used // rows} B a row"
        month = f"{last:%Y-%m}"
        for words in (
            f"--since {month} --until {month} --by scope",
            f"--since {month} --until {month} --by scope,model,worker",
            f"--since {month} --until {month} --by day",
            f"--since {month} --until {month} --by day --scope customer-7",
            f"--since {month}-02 --until {month} --by scope",
        ):
            how = {"cwd": rig.folder, "env": rig.environment}
            yield f"usage {words}: {command_seconds(['usage', '--json', *words.split()], 5, **how)}"


if __name__ == "__main__":
    for measure in (queue, ledger):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for line in measure():
                print(line, flush=True)
