"""Budgets and provider limits, held by two worker processes together."""

import itertools
import re
import threading
import time

import pytest

from harness.model import Failure, subtask
from harness.providers.formats import Reply
from harness.waiting import until

PRICED = "base_url: MODEL_URL/v1, usd_per_million_tokens: {input: 100, output: 1000}"
MODELS = f"""
models:
  priced: {{name: priced, max_output_tokens: 100, {PRICED}}}
  narrow: {{name: narrow, max_concurrent: 3, {PRICED}}}
  paced: {{name: paced, requests_per_minute: 600, {PRICED}}}
  wordy: {{name: wordy, tokens_per_minute: 120000, max_output_tokens: 100, {PRICED}}}
  busy: {{name: busy, {PRICED}}}
  shaky: {{name: shaky, timeout: 1, {PRICED}}}
  down: {{name: down, retry_seconds: 0.5, fallback: priced, {PRICED}}}
  hasty: {{name: hasty, retry_seconds: 2, {PRICED}}}
  broke: {{name: broke, {PRICED}}}
  distant: {{name: distant, {PRICED}}}
"""
TEAM = f"name: thrift{MODELS}supervisor: {{merge: collect}}\nworkers:\n" + "".join(
    f"  {name}: {{model: {name}}}\n" for name in re.findall(r"^  (\w+):", MODELS, re.MULTILINE)
)
SLOTS = [64, 64]


def many(worker, count):
    return [subtask(f"s{n}", worker) for n in range(count)]


@pytest.mark.parametrize(
    ("limit", "cap", "per_call", "enough"), [("usd", 3, 0.11, 30), ("tokens", 6000, 200, 50_000)]
)
def test_200_subtasks_never_pass_the_budget_and_a_higher_one_goes_on(
    running, model, limit, cap, per_call, enough
):
    model.worker = lambda asked: Reply("ok", output_tokens=100)
    job = running.run(plan=many("priced", 200), limits={limit: cap})

    assert job.state == "paused"
    assert f"--limit {limit}=" in job.error
    # It pauses only when not even one more call's worst case fits.
    assert cap - 8 * per_call < len(model.asked) * per_call <= cap

    assert running.cli("resume", job.id, "--limit", f"{limit}={enough}").status == 0
    job = running.wait(job.id)
    assert (job.state, len(model.asked), job.usage.requests) == ("done", 200, 200)
    assert job.usage.usd == pytest.approx(22)


def test_a_usd_limit_on_a_model_with_no_price_is_refused(cluster):
    cluster.team("{name: t, workers: {w: {}}}")
    refused = cluster.cli("submit", "Go.", "--limit", "usd=1")
    assert (refused.status, "usd_per_million_tokens" in refused.stderr) == (2, True)
    assert cluster.client.jobs() == []


def test_the_seconds_limit_pauses_the_job(running, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "ok"
    plan = [subtask("a", "priced"), subtask("b", "priced", after=["a"])]
    job = running.submit(plan=plan, limits={"seconds": 0.5})
    until(lambda: running.client.status(job).state == "paused")
    gate.set()
    assert "--limit seconds=" in running.wait(job).error
    assert running.states(job)["b"] != "done"

    running.client.resume(job, {"seconds": 600})
    assert (running.wait(job).state, len(model.asked)) == ("done", 2)


def test_concurrency_is_limited_across_processes(running, model):
    together = threading.Barrier(3)
    model.worker = lambda asked: str(together.wait(30))
    assert running.run(plan=many("narrow", 30)).state == "done"
    assert model.most_in_flight == 3


@pytest.mark.parametrize(("worker", "gap"), [("paced", 0.1), ("wordy", 0.06)])
def test_calls_are_paced_across_processes(running, model, worker, gap):
    began = time.monotonic()
    assert running.run(plan=many(worker, 12)).state == "done"
    # Only lower bounds, which a slow machine cannot break.
    for number, asked in enumerate(model.asked):
        assert asked.at - began >= number * gap * 0.95


def test_a_429_to_100_subtasks_slows_the_whole_cluster_and_fails_none(running, model):
    together, refused_at = threading.Barrier(100), []
    numbers = itertools.count()

    def script(asked):
        if next(numbers) >= 100:
            return "ok"
        together.wait(60)
        refused_at.append(time.monotonic())
        return Failure(429, code="rate_limit_exceeded", headers={"Retry-After": 2})

    model.worker = script
    job = running.run(plan=many("busy", 100))
    assert job.state == "done"
    assert {each.attempts for each in job.subtasks} == {1}
    assert (len(model.asked), job.usage.requests) == (200, 100)
    assert model.asked[100].at >= min(refused_at) + 1.95


def test_server_errors_and_timeouts_are_waited_out_and_cost_no_attempt(running, model):
    replies = iter([lambda: Failure(503), lambda: model.gate().wait() and "late"])
    model.worker = lambda asked: next(replies, lambda: "ok")()
    job = running.run(plan=many("shaky", 1))
    assert (job.answer, job.subtasks[0].attempts) == (["ok"], 1)
    assert job.usage.lost_requests >= 1


def test_a_model_that_stays_down_gives_way_to_its_fallback(running, model):
    model.worker = lambda asked: Failure(500) if asked.model == "down" else asked.model
    job = running.run(plan=many("down", 2))
    assert (job.answer, job.subtasks[0].attempts) == (["priced", "priced"], 1)
    assert len(running.events(job.id, "model_fallback")) == 2


def test_an_exhausted_quota_is_not_retried(running, model):
    model.worker = lambda asked: Failure(429, "You exceeded your quota", "insufficient_quota")
    job = running.run(plan=many("broke", 1))
    assert (job.state, len(model.asked)) == ("failed", 1)
    assert "quota" in job.error


def test_a_long_retry_after_parks_the_subtask_and_frees_its_slot(running, model):
    model.worker = lambda asked: Failure(429, headers={"Retry-After": 90})
    job = running.submit(plan=many("distant", 1))
    until(lambda: running.events(job, "subtask_parked"))
    assert (running.states(job), len(model.asked)) == ({"s0": "queued"}, 1)
    assert running.events(job, "model_wait")[0].seconds > 60


def test_a_retry_after_past_the_retry_seconds_that_were_set_fails_the_subtask(running, model):
    model.worker = lambda asked: Failure(429, headers={"Retry-After": 3600})
    assert "over its limit" in running.run(plan=many("hasty", 1)).error


def test_the_higher_limit_that_is_suggested_is_enough_for_the_next_call(running, model):
    job = running.run(plan=[subtask("a", "priced", "x" * 200_000)], limits={"tokens": 10})
    running.client.resume(job.id, {"tokens": job.error.rpartition("tokens=")[2]})
    assert running.wait(job.id).state == "done"
