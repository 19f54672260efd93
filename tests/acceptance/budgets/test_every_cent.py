"""Service tiers and lost calls are in a job's cost, and a job that follows keeps its limits."""

import json
import re

import pytest

from harness.model import Failure, Raw, subtask
from harness.providers import formats
from harness.providers.formats import Reply

TEAM = """
name: cents
models:
  priority: &gpt
    name: openai-chat:gpt-5.4
    base_url: MODEL_URL/v1
    max_output_tokens: 10000
    settings: {service_tier: priority}
  responses: {<<: *gpt, name: "openai:gpt-5.4", settings: {}}
  priced:
    name: priced
    base_url: MODEL_URL/v1
    max_output_tokens: 100
    usd_per_million_tokens: {input: 0, output: 10000}
supervisor: {merge: collect, plan: "tools.py:plan"}
workers:
  priority: {model: priority}
  responses: {model: responses}
  plain: {}
  inner: {team: inner, output: {type: integer}}
"""
CODE = 'plan = lambda job: [{"worker": "plain"}] * 3'
FILES = {
    "inner/team.yaml": """
        name: inner
        supervisor: {plan: "../tools.py:plan", merge: collect}
        workers: {plain: {model: priced}}
    """
}
VARIABLES = {"CHORDAL_MODEL": "priced"}


def served_at(tier):
    def script(asked):
        body = formats.write(asked, Reply("ok", input_tokens=1000, output_tokens=10_000))
        return Raw(json.dumps(body | {"service_tier": tier}).encode())

    return script


@pytest.mark.parametrize(
    ("worker", "tier", "usd"),
    [
        ("priority", "priority", 0.305),
        ("priority", "default", 0.1525),
        ("responses", "flex", 0.07625),
    ],
)
def test_a_call_is_billed_at_the_tier_that_its_reply_names(running, model, worker, tier, usd):
    model.worker = served_at(tier)
    assert running.run(plan=[subtask("a", worker)]).usage.usd == pytest.approx(usd)


def test_priority_calls_made_at_once_stay_within_the_usd_limit(running, model):
    model.worker = served_at("priority")
    job = running.run(plan=[subtask(f"s{n}", "priority") for n in range(9)], limits={"usd": 1})
    assert (job.state, len(model.asked)) == ("paused", 3)
    assert {asked.body["service_tier"] for asked in model.asked} == {"priority"}


def test_a_job_with_a_lost_call_has_one_cost_everywhere(running, model, server, tmp_path):
    replies = iter([Failure(504)])
    model.worker = lambda asked: next(replies, "ok")
    job = running.run(plan=[subtask("a", "plain")])
    assert (job.usage.usd, job.usage.lost_usd) == (0.2, 1)

    status = running.cli("status", job.id).stdout
    running.cli("report", job.id, "--output", tmp_path / "report.html")
    running.client.export(job.id, tmp_path / "out")
    http = server.http()
    named = [
        status,
        (tmp_path / "report.html").read_text(),
        next((tmp_path / "out").rglob("*.md")).read_text(),
        http.get(f"/jobs/{job.id}/cost").text,
    ]
    listed = [running.cli("jobs", "--last", 1).stdout, http.get(f"/jobs?search={job.id}").text]
    assert ["$1.20" in text and "1 call lost in flight" in text for text in named] == [True] * 4
    assert [set(re.findall(r"\$\d\.\d+", text)) for text in (status, *listed)] == [{"$1.20"}] * 3


def test_the_cost_table_adds_up_when_a_sub_team_has_run_twice(running, server):
    job = running.run(plan=[subtask("a", "inner")])
    running.client.resume(job.id)
    assert running.wait(job.id).usage.usd == pytest.approx(1.2)
    table = re.search(r"(?s)<table>.*</table>", server.http().get(f"/jobs/{job.id}/cost").text)[0]
    assert sum(map(float, re.findall(r"\$(\d+\.\d+)", table))) == pytest.approx(1.2)


def test_a_follow_up_keeps_the_limits_and_the_model_that_it_does_not_give(running, model):
    def submit(*words):
        return running.wait(json.loads(running.cli("submit", "Go.", "--json", *words).stdout)["id"])

    first = submit("--limit", "usd=1.3", "--limit", "steps=7", "--model", "priority")
    model.reset()
    second = submit("--follow", first.id, "--limit", "steps=9")
    assert (second.limits.usd, second.limits.steps) == (1.3, 9)
    assert {asked.model for asked in model.asked} == {"gpt-5.4"}

    model.reset()
    third = submit("--follow", second.id, "--model", "priced")
    assert (third.state, [asked.model for asked in model.asked]) == ("paused", ["priced"] * 2)


def test_a_follow_up_over_http_keeps_the_limit_that_a_resume_set(running, server):
    first = running.run(limits={"tokens": 1})
    running.client.resume(first.id, {"tokens": 90_000})
    running.wait(first.id)
    second = server.http().post("/v1/jobs", json={"goal": "More.", "follow": first.id}).json()
    assert second["limits"]["tokens"] == 90_000


def test_a_turn_keeps_its_threads_limits_unless_a_user_sends_it(running, server):
    running.run(thread="t", scope="ann", limits={"seconds": 500})
    assert running.run(thread="t", scope="ann").limits.seconds == 500
    assert running.run(thread="t", scope="bob").limits.seconds is None
    by_user = server.http("user", scope="ann").post("/v1/jobs", json={"goal": "Hi", "thread": "t"})
    assert by_user.json()["limits"]["seconds"] is None
