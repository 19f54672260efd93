"""What a durable step adds to a call: each framework's agent in Chordal, and beside it bare."""

import asyncio
import os
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from chordal.testing import call
from harness.cluster import Cluster
from harness.model import Model, subtask

TURNS, RUNS = 20, 9
STEPS = 2 * TURNS + 1
CODE = """
import agents, openai, pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


async def note(n: int) -> int:
    "Note a number."
    return n


async def function(assignment):
    for n in range(assignment.input):
        await assignment.step("note", note, n)


pydantic = pydantic_ai.Agent("openai-chat:m", tools=[note])
chat = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI())
sdk = agents.Agent(name="sdk", model=chat, tools=[agents.function_tool(note)])
graph = create_agent(ChatOpenAI(model="m"), [note])
BARE = {
    "pydantic": lambda: pydantic.run("Go."),
    "sdk": lambda: agents.Runner.run(sdk, "Go.", max_turns=None),
    "graph": lambda: graph.ainvoke({"messages": [("user", "Go.")]}),
}
"""
NAMES = {"pydantic": "Pydantic AI", "sdk": "OpenAI Agents SDK", "graph": "LangGraph"}
TEAM = "name: bench\nsupervisor: {merge: collect}\nlimits: {tokens: 100000000}\nworkers:\n"
TEAM += "".join(f"  {name}: {{agent: 'tools.py:{name}'}}\n" for name in NAMES)
TEAM += "  function: {function: 'tools.py:function'}\n"


def in_chordal(cluster, worker):
    [done] = cluster.run(plan=[subtask("s", worker, "Go.", input=STEPS)]).subtasks
    assert done.state == "done", done.error
    return (done.finished_at - done.started_at).total_seconds()


def bare(runner, run):
    began = time.perf_counter()
    runner.run(run())
    return time.perf_counter() - began


def a_step(seconds):
    """In milliseconds. The first run warms up."""
    return 1000 * statistics.median(seconds[1:]) / STEPS


def main():
    model = Model()
    model.worker = lambda asked: call("note", n=asked.step) if asked.step < TURNS else "Done."
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        cluster = Cluster(Path(folder), model)
        try:
            cluster.team(TEAM, CODE).start()
            os.environ.update(cluster.environment, OPENAI_AGENTS_DISABLE_TRACING="1")
            own = runpy.run_path(str(cluster.folder / "tools.py"))["BARE"]
            print("| | bare | in Chordal | added |\n|---|---|---|---|")
            for worker, name in NAMES.items():
                runs = [
                    (bare(runner, own[worker]), in_chordal(cluster, worker))
                    for _ in range(RUNS + 1)
                ]
                without, within = map(a_step, zip(*runs, strict=True))
                print(
                    f"| {name} | {without:.1f} ms | {within:.1f} ms | {within - without:.1f} ms |"
                )
            within = a_step([in_chordal(cluster, "function") for _ in range(RUNS + 1)])
            print(f"| a function's `step` | | {within:.1f} ms | {within:.1f} ms |")
        finally:
            cluster.close()


if __name__ == "__main__":
    main()
