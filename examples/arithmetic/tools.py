from typing import Any

import chordal

PAIRS = [[2, 3], [4, 5], [6, 7]]


def plan(job: chordal.Brief) -> list[dict[str, Any]]:
    pairs = PAIRS if job.input is None else job.input
    return [{"input": {"a": a, "b": b}} for a, b in pairs]


def add(assignment: chordal.Assignment) -> float:
    return assignment.input["a"] + assignment.input["b"]


def multiply(assignment: chordal.Assignment) -> float:
    return assignment.input["a"] * assignment.input["b"]


def total(outputs: list[float]) -> float:
    return sum(outputs)
