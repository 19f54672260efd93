"""Subtasks behind a model's limit, or a budget, are woken in turn and about once each."""

import socket
import time

import pytest

from harness.model import Failure, subtask
from harness.providers.formats import Reply
from harness.waiting import until

TEAM = """
name: line
models:
  scarce: {name: openai-chat:scripted, max_output_tokens: 1000, LIMIT}
  spare: {name: openai-chat:spare}
supervisor: {merge: collect}
workers:
  agent: {model: scarce}
"""


def plan(count, text="Work"):
    return [subtask(f"s{n}", "agent", f"{text} {n}.") for n in range(count)]


@pytest.mark.parametrize(
    ("limit", "budget"),
    [("max_concurrent: 1", {}), ("requests_per_minute: 400", {}), ("", {"tokens": 3000})],
    ids=["concurrency", "rate", "budget"],
)
def test_each_subtask_is_woken_about_once(cluster, model, limit, budget):
    def work(asked):
        time.sleep(10 if len(model.asked) == 1 and "requests" not in limit else 0.02)
        return Reply("Done.", input_tokens=1, output_tokens=1)

    model.worker = work
    cluster.team(TEAM.replace("LIMIT", limit)).start()
    job = cluster.run(plan=plan(60), limits=budget)
    assert (job.state, len(model.asked)) == ("done", 60)
    assert 0 < len(cluster.events(job.id, "subtask_parked")) <= 66


def test_a_small_job_does_not_wait_for_the_whole_of_a_large_one(cluster, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "Done."
    cluster.team(TEAM.replace("LIMIT", "max_concurrent: 1")).start()
    large = cluster.submit(plan=plan(20))
    until(lambda: len(cluster.events(large, "subtask_parked")) == 19)
    small = cluster.submit(plan=plan(1, "Small"))
    until(lambda: cluster.events(small, "subtask_parked"))
    gate.set()
    assert cluster.wait(large).state == cluster.wait(small).state == "done"
    assert any("Small" in asked.prompt for asked in model.asked[:3])
    assert model.most_in_flight == 1


def test_the_line_moves_on_past_a_crash_a_cancelled_job_and_a_paused_one(cluster, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "Done."
    _, worker = cluster.team(TEAM.replace("LIMIT", "max_concurrent: 1")).start()
    jobs = [cluster.submit(plan=plan(3)) for _ in range(3)]
    until(lambda: sum(len(cluster.events(job, "subtask_parked")) for job in jobs) == 8)
    cluster.client.cancel(jobs[0])
    cluster.client.pause(jobs[1])
    worker.kill()
    gate.set()
    cluster.worker()
    assert cluster.wait(jobs[2]).state == "done"
    cluster.client.resume(jobs[1])
    assert cluster.wait(jobs[1]).state == "done"


def test_those_in_line_fall_back_when_the_model_is_gone_for_long(cluster, model):
    gate = model.gate()
    long_wait = Failure(429, headers={"Retry-After": 3000})
    model.worker = lambda asked: "Done." if asked.model == "spare" else gate.wait() and long_wait
    cluster.team(TEAM.replace("LIMIT", "max_concurrent: 1, fallback: spare")).start()
    job = cluster.submit(plan=plan(5))
    until(lambda: len(cluster.events(job, "subtask_parked")) == 4)
    gate.set()
    assert cluster.wait(job).answer == ["Done."] * 5


def test_resume_tries_at_once_a_model_that_asked_for_a_long_wait(cluster, model):
    limited = Failure(429, headers={"Retry-After": 3000})
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else limited
    cluster.team(TEAM.replace("LIMIT", "")).start()
    job = cluster.submit(plan=plan(1))
    until(lambda: cluster.events(job, "subtask_parked"))
    cluster.client.resume(job)
    assert cluster.wait(job).answer == ["Done."]


def test_a_host_that_drops_packets_is_left_for_the_fallback_at_no_cost(cluster, model):
    # Once its queue is full, a listener that accepts nothing drops each new connection's packets.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with socket.create_connection(deaf.getsockname()):
            team = TEAM.replace("LIMIT", f"base_url: '{url}', fallback: spare, retry_seconds: 1")
            cluster.team(team.replace("openai-chat:scripted", "google:gemini-3.8-flash")).start()
            job = cluster.run(plan=plan(1))
    assert (job.state, job.usage.lost_requests) == ("done", 0)
