"""Any callable with a typed signature is a tool, and what it returns reaches the model as data."""

import json

import pytest

from harness.model import call, steps, subtask

LONG = "a_very_long_name" * 5
KINDS = ["partial", "instance", "waiter", "method", "Parcel", "cached", "anonymous", "yields"]
KINDS += ["wrapped", "yields_later", "starred", "awkward", "größe", LONG]
FILES = {
    "kinds.py": f"""
from __future__ import annotations
import dataclasses, datetime, functools, typing
if typing.TYPE_CHECKING:
    from nowhere import Client, Context

def look(day: datetime.date, key: Client, context: Context = None) -> Client:
    "Looks."
    return [day.day] if key == "fixed" else key
partial = functools.partial(look, key="fixed")

wrapped = functools.wraps(partial)(lambda **given: partial(**given))
wrapped.__doc__ = "Looks."

class Looker:
    def __call__(self, day: datetime.date):
        "Looks."
        return [day.day]
instance, method = Looker(), Looker().__call__

class Waiter:
    "Looks."
    async def __call__(self, day: datetime.date):
        return [day.day]
waiter = Waiter()

class Parcel(list):
    "Looks."
    def __init__(self, day: datetime.date):
        self.append(day.day)

@functools.cache
def cached(day: datetime.date):
    "Looks."
    return [day.day]

anonymous = lambda day: [int(day[-1])]
anonymous.__doc__ = "Looks."

def yields(day: datetime.date):
    "Looks."
    yield day.day

async def yields_later(day: datetime.date):
    "Looks."
    yield day.day

def starred(day: datetime.date, *more: int, **rest: str):
    "Looks."
    return [day.day, *more]

def awkward(day: datetime.date, schema: str = "", model_config: int = 0, _n: int = 0, ctx=""):
    "Looks."
    return [day.day]

größe = {LONG} = cached

class Row:
    __slots__ = ("name", "_key")
    def __init__(self):
        self.name, self._key = "lamp", "private"

def gaps():
    import numpy
    return [numpy.append(numpy.arange(2000.0), numpy.nan), Row(), b"\\xff"]

def vague(client: Looker): ...
"""
}
WORKERS = {f"w{n}": {"tools": [f"kinds.py:{kind}"]} for n, kind in enumerate(KINDS)}
WORKERS["apart"] = {"tools": [{"use": f"kinds.py:{kind}", "process": True} for kind in KINDS]}
WORKERS["gaps"] = {"tools": ["kinds.py:gaps"]}
TEAM = json.dumps({"name": "kinds", "supervisor": {"merge": "collect"}, "workers": WORKERS})


def use_each_tool(asked):
    if asked.step:
        return " ".join(asked.results)
    return [call(tool, day="2026-12-07") for tool in asked.tools]


@pytest.mark.parametrize("number", range(len(KINDS)), ids=[kind[:12] for kind in KINDS])
def test_each_kind_of_callable_is_a_tool(running, model, number):
    model.worker = use_each_tool
    assert running.run(plan=[subtask("a", f"w{number}")]).answer == ["[7]"]
    tool, _give_up = (each["function"] for each in model.asked[0].body["tools"])
    assert (tool["description"], "key" in tool["parameters"]["properties"]) == ("Looks.", False)


def test_each_kind_also_runs_in_a_process_of_its_own(running, model):
    model.worker = use_each_tool
    assert running.run(plan=[subtask("a", "apart")]).answer == [" ".join(["[7]"] * len(KINDS))]


def test_what_json_cannot_hold_does_not_spoil_the_rest_of_a_result(running, model):
    model.worker = steps(call("gaps"), lambda asked: asked.last)
    numbers, row, raw = json.loads(running.run(plan=[subtask("a", "gaps")]).answer[0])
    assert (numbers, row) == ([*range(2000), "nan"], {"name": "lamp"})
    assert "not text" in raw


def test_a_worker_names_at_its_start_a_tool_that_cannot_be_used(running):
    path = running.write("vague.yaml", "workers: {w: {tools: [kinds.py:vague]}}")
    ran = running.cli("worker", "--team", path)
    assert (ran.status, "kinds.py:vague cannot be a tool" in ran.stderr) == (2, True)
