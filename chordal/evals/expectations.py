"""Compares a job with what its case expects. Each failure says what was expected and what came."""

import asyncio
import inspect
import json
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import regex

from chordal.evals.cases_file import LoadedCase
from chordal_cluster.team import team_code
from chordal_schemas.evals import Expect
from chordal_schemas.job import Job
from chordal_schemas.text import as_text, clip, listed

PASSING_SCORE = 0.5
MATCH_SECONDS = 5


class ScoreError(Exception):
    """The case's own function is at fault."""


def unmet(expect: Expect, job: Job, family: list[Job]) -> list[str]:
    """`family` is the job and its sub-teams' jobs."""
    failures = []
    if job.state != expect.state:
        why = job.error or " ".join(f"It asks: {each.text}" for each in job.requests)
        text = f"state: expected {expect.state}, but it is {job.state}. {clip(why, 300)}"
        failures.append(text.strip())
    else:
        failures += _of_answer(expect, job.answer)
    worked, ran = Counter[str](), Counter[str]()
    for use in (use for each in family for subtask in each.subtasks for use in subtask.tools):
        worked[use.tool] += use.worked
        ran[use.tool] += use.worked + use.failed + use.unknown
    came = f"these worked: {listed(+worked)}" if +worked else "no tool worked"
    failures += [f"tools: expected {t} to work, but {came}." for t in expect.tools if not worked[t]]
    unwanted = (tool for tool in expect.not_tools if ran[tool])
    return failures + [f"not_tools: expected {tool} not to run, but it ran." for tool in unwanted]


def _of_answer(expect: Expect, answer: Any) -> list[str]:
    text = "" if answer is None else as_text(answer)
    wanted = [("contains", e) for e in expect.contains if _folded(e) not in _folded(text)]
    if "equals" in expect.model_fields_set and not _same(expect.equals, answer):
        wanted.append(("equals", expect.equals))
    if expect.matches and not _matches(expect.matches, text):
        wanted.append(("matches", expect.matches))
    came = f"but the answer is {_quoted(text)}."
    return [f"{name}: expected {_quoted(each)}, {came}" for name, each in wanted]


def _folded(text: str) -> str:
    """An accent may be saved as part of its letter, or after it."""
    return unicodedata.normalize("NFC", text.casefold())


def _same(expected: Any, answer: Any) -> bool:
    if isinstance(answer, str) and not isinstance(expected, str):
        try:
            answer = json.loads(answer)
        except ValueError:
            return False
    if isinstance(expected, bool) != isinstance(answer, bool) and not isinstance(expected, str):
        return False
    return bool(expected == answer) or as_text(expected).strip() == as_text(answer).strip()


def _matches(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=MATCH_SECONDS))
    except TimeoutError:
        return False


def _quoted(value: Any) -> str:
    return f'"{clip(as_text(value), 300)}"'


def unmet_by_grader(expect: Expect, found: dict[str, Any]) -> list[str]:
    failures = [f"check: {found['check']}"] if found.get("check") else []
    if expect.judge and not (verdict := found["judge"])["passed"]:
        text = f"expected {_quoted(expect.judge)}, but the judge says: {verdict['reason']}"
        failures.append(f"judge (model-graded): {text}")
    return failures


async def scored(case: LoadedCase, job: Job) -> tuple[float, list[str]]:
    assert case.function
    name = case.spec.expect.function
    try:
        score = await asyncio.to_thread(case.function, job, case.spec)
        score = await score if inspect.isawaitable(score) else score
        number = float(score) if not isinstance(score, str | None) else -1
    except AssertionError as error:
        return 0, [f"function: {name} failed with {team_code.describe(error, Path())}"]
    except Exception as error:
        raise ScoreError(f"{name} raised {team_code.describe(error, Path())}") from None
    if not 0 <= number <= 1:
        raise ScoreError(f"{name} should return a bool or a number from 0 to 1, not {score!r}.")
    text = f"function: expected at least {PASSING_SCORE} from {name}, but it gave {score}."
    return number, [] if number >= PASSING_SCORE else [text]
