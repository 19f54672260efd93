"""The cache serves a result only where another run would be given the same."""

import pytest

from harness.model import Failure, call, steps, subtask
from harness.waiting import until

TEAM = """
name: cached
models: {small: {name: "openai-chat:scripted", settings: {temperature: 0}}}
supervisor: {merge: collect}
workers:
  agent:
    model: small
    cache: true
    tools: [Search, {use: tools.py:look, repeatable: true, approval: true}]
"""
CODE = "def look(city: str) -> str: return city"
PLAN = [subtask("a", "agent")]


def is_cached(cluster, **given):
    return cluster.run(plan=PLAN, **given).subtasks[0].cached


def test_other_model_settings_make_a_new_call(cluster):
    _, worker = cluster.team(TEAM, CODE).start()
    assert [is_cached(cluster), is_cached(cluster)] == [False, True]
    worker.kill()
    cluster.team(TEAM.replace("temperature: 0", "temperature: 1"), CODE).worker()
    assert [is_cached(cluster), is_cached(cluster)] == [False, True]


@pytest.mark.parametrize("name", ["openai-chat:weak", "openai-chat:scripted"])
def test_a_fallbacks_answer_is_not_stored(cluster, model, name):
    spare = f'fallback: spare}}, spare: {{name: "{name}", base_url: MODEL_URL/spare/v1}}'
    cluster.team(TEAM.replace("settings: {temperature: 0}}", spare), CODE).start()
    no_quota = Failure(429, "You exceeded your current quota", code="insufficient_quota")
    model.worker = lambda asked: "By the spare." if "spare" in asked.path else no_quota
    assert cluster.run(plan=PLAN).answer == ["By the spare."]
    assert not is_cached(cluster)


def test_a_changed_index_makes_a_new_call(running):
    for text in ("Refunds take a day.", "Refunds take a week."):
        running.client.index(running.write("policy.md", text), scope="index")
        assert [is_cached(running, scope="index") for _ in range(2)] == [False, True]


def test_a_message_during_the_last_call_is_read_and_its_result_is_not_stored(running, model):
    gate = model.gate()
    model.worker = steps(lambda _: gate.wait() and "In English.", lambda asked: asked.last)
    job = running.submit(plan=PLAN, scope="told")
    until(lambda: model.asked)
    running.client.tell(job, "In French.", subtask="a")
    gate.set()
    done = running.wait(job)
    assert (done.answer, done.subtasks[0].attempts) == (["A person says: In French."], 1)
    assert running.run(plan=PLAN, scope="told").answer == ["In English."]


def test_a_subtask_that_was_told_something_takes_no_cached_result(cluster, model):
    model.worker = lambda asked: asked.last
    _, worker = cluster.team(TEAM, CODE).start()
    assert not is_cached(cluster)
    worker.kill()
    job = cluster.submit(plan=PLAN)
    until(lambda: cluster.states(job))
    cluster.client.tell(job, "In French.", subtask="a")
    cluster.worker()
    assert cluster.wait(job).answer == ["A person says: In French."]


@pytest.mark.parametrize("verdict", ["approved", "corrected", "rejected"])
def test_a_run_that_a_person_changed_is_not_stored(running, model, verdict):
    model.worker = steps(call("look", city="Oslo"), lambda asked: asked.last)
    job = running.run(plan=PLAN, scope=verdict)
    if verdict == "rejected":
        running.client.reject(job.requests[0].id)
    else:
        arguments = {"city": "Bergen"} if verdict == "corrected" else None
        running.client.approve(job.requests[0].id, arguments=arguments)
    assert running.wait(job.id).state == "done"
    assert is_cached(running, scope=verdict) == (verdict == "approved")
