"""The same jobs on Chordal. Reads a workload's name a line, and prints the seconds it took."""

import asyncio
import sys
import time

import workloads
from rig import Rig

import chordal


async def main(rig):
    async with chordal.AsyncClient(rig.folder, redis=rig.redis.url) as client:
        while name := (await asyncio.to_thread(sys.stdin.readline)).strip():
            goals, began = workloads.goals(name), time.perf_counter()
            jobs = await asyncio.gather(
                *(client.run(goal.removeprefix("Goal: ")) for goal in goals)
            )
            seconds = time.perf_counter() - began
            assert [job.answer.split() for job in jobs] == list(map(workloads.right_answer, goals))
            print(seconds, flush=True)


with Rig(sys.argv[1]) as rig:
    rig.start("supervisor", 64)
    rig.start("worker", 500, count=2)
    asyncio.run(main(rig))
