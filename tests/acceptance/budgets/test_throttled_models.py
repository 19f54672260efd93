"""A model that answers only 429, with no Retry-After, is given up after `retry_seconds`."""

import pytest

from harness.model import Failure, delegate, finish, steps, subtask

TEAM = """
name: throttled
models:
  busy: {name: busy, base_url: MODEL_URL/v1, retry_seconds: 2}
  patient: {name: patient, base_url: MODEL_URL/v1, retry_seconds: 8}
  first: {name: first, base_url: MODEL_URL/v1, retry_seconds: 2, fallback: second}
  second: {name: second, base_url: MODEL_URL/v1, retry_seconds: 2}
supervisor: {model: busy}
workers:
  busy: {model: busy}
  patient: {model: patient}
  first: {model: first}
"""
SLOTS = [4]
THROTTLED = Failure(429, code="rate_limit_exceeded")


def many(worker, count):
    return [subtask(f"s{n}", worker) for n in range(count)]


@pytest.mark.parametrize(("worker", "count"), [("busy", 1), ("patient", 60), ("first", 60)])
def test_the_job_fails_without_each_subtask_waiting_and_resume_finishes_it(
    running, model, worker, count
):
    model.supervisor = model.worker = lambda asked: THROTTLED
    job = running.run(plan=many(worker, count))
    assert job.state == "failed"
    assert model.asked[-1].at - model.asked[0].at > 1.5
    assert len(model.asked) < 40

    model.supervisor, model.worker = steps(finish()), lambda asked: "ok"
    running.client.resume(job.id)
    job = running.wait(job.id)
    assert (job.state, {each.output for each in job.subtasks}) == ("done", {"ok"})


def test_a_model_that_recovers_in_time_fails_nothing(running, model):
    refusals = iter([THROTTLED] * 2)
    model.supervisor = steps(delegate(*many("busy", 1)), finish())
    model.worker = lambda asked: next(refusals, "ok")
    assert running.run().subtasks[0].output == "ok"


def test_every_subtask_goes_to_the_fallback_together(running, model):
    model.supervisor = steps(finish())
    model.worker = lambda asked: THROTTLED if asked.model == "first" else asked.model
    job = running.run(plan=many("first", 60))
    assert {each.output for each in job.subtasks} == {"second"}
    assert sum(asked.model == "first" for asked in model.asked) < 20
