"""The limits in a sub-team's file hold for each of its jobs, and the message says how to go on."""

import shlex

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

LIMITED = {
    "usd": "{usd: 1.5}",
    "tokens": "{tokens: 100}",
    "seconds": "{seconds: 1}",
    "steps": "{steps: 1}",
    "subtasks": "{subtasks: 2}",
    "depth": "{depth: 1}",
}
TEAM = """
name: top
models:
  priced:
    name: priced
    base_url: MODEL_URL/v1
    max_output_tokens: 100
    usd_per_million_tokens: {input: 0, output: 10000}
supervisor: {merge: collect}
workers:
  agent: {model: priced}
  rounds: {team: rounds}
""" + "".join(f"  {name}: {{team: {name}}}\n" for name in LIMITED)
CODE = """
plan_one = lambda job: [{"input": job.input}]
plan_many = lambda job: [{"input": n} for n in range(job.input)]
look = lambda: "seen"
"""
# The limits are one level above the team that does the work.
FILES = {
    f"{name}/team.yaml": f"""
        name: {name}
        limits: {limits}
        supervisor: {{plan: "../tools.py:plan_one", merge: collect}}
        workers: {{bottom: {{team: ../bottom}}}}
    """
    for name, limits in LIMITED.items()
} | {
    "bottom/team.yaml": """
        name: bottom
        supervisor: {plan: "../tools.py:plan_many", merge: collect}
        workers: {agent: {model: priced, tools: [{use: "../tools.py:look", repeatable: true}]}}
    """,
    "rounds/team.yaml": "{name: rounds, limits: {rounds: 1}, workers: {agent: {}}}",
}
VARIABLES = {"CHORDAL_MODEL": "priced"}


def as_told(cluster, job):
    """Runs the command with which the job's error ends."""
    ran = cluster.cli(*shlex.split(job.error.rpartition("Go on with: chordal ")[2]))
    assert ran.status == 0, ran.stderr
    return cluster.wait(job.id)


@pytest.mark.parametrize(
    ("name", "state", "said"),
    [
        ("usd", "paused", 'A job of team "usd" has spent $0.60 of its usd limit of $1.50'),
        ("tokens", "paused", 'A job of team "tokens" has spent 0 of its limit of 100 tokens'),
        ("steps", "failed", '`steps` limit of 1 that team "steps" has'),
        ("subtasks", "failed", '`subtasks` limit of 2 that team "subtasks" has leaves room for 1'),
        ("depth", "failed", 'level 2, past the `depth` limit of 1 that team "depth" has'),
        ("rounds", "failed", '`rounds` limit of 1 that team "rounds" has'),
    ],
)
def test_a_limit_stops_the_sub_team_and_the_suggested_command_finishes_the_job(
    running, model, name, state, said
):
    model.supervisor = steps(
        delegate(subtask("a", "agent")), delegate(subtask("b", "agent")), finish()
    )
    model.worker = lambda asked: call("look") if asked.tools and not asked.step else "ok"
    job = running.run(plan=[subtask("s", name, input=5), subtask("own", "agent")])
    assert (job.state, job.subtasks[1].state) == (state, "done")
    assert said in job.error
    assert list(job.remedy.limits) == [f"{name}.{name}"]
    assert as_told(running, job).state == "done"


def test_the_way_on_is_still_given_when_a_supervisors_model_gives_up(cluster, model):
    cluster.team("{name: in, limits: {rounds: 1}, workers: {w: {}}}", folder="in")
    cluster.team("{name: out, workers: {inner: {team: in}}}").start()
    inner = steps(delegate(subtask("a", "w")), delegate(subtask("b", "w")), finish())

    def script(asked):
        if '"inner"' not in asked.text:
            return inner(asked)
        if not asked.step:
            return delegate(subtask("s", "inner"))
        return finish(success="did not finish" not in asked.last)

    model.supervisor = script
    job = cluster.run()
    assert job.error.endswith("--limit in.rounds=2")
    assert as_told(cluster, job).state == "done"


def test_each_job_of_a_sub_team_has_its_own_budget_and_calls_at_once_stay_in_it(running, model):
    job = running.run(plan=[subtask(f"s{n}", "usd", input=8) for n in range(4)])
    assert [each.usage.requests for each in job.subtasks] == [3] * 4
    assert (job.limits.usd, running.client.status(job.subtasks[0].job).limits.usd) == (None, 1.5)

    # A higher limit for the top job leaves the sub-team's as it is.
    running.client.resume(job.id, {"usd": 100})
    assert (running.wait(job.id).state, len(model.asked)) == ("paused", 12)
    assert (as_told(running, job).state, len(model.asked)) == ("done", 32)


def test_the_message_names_the_top_jobs_limit_too_if_both_are_reached(running):
    job = running.run(plan=[subtask("s", "usd", input=4)], limits={"usd": 1.5})
    assert job.remedy.limits.keys() == {"usd", "usd.usd"}
    assert as_told(running, job).state == "done"


def test_a_sub_teams_seconds_pause_the_job(running, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "ok"
    job = running.submit(plan=[subtask("s", "seconds", input=1)])
    until(lambda: running.client.status(job).state == "paused")
    gate.set()
    assert 'team "seconds" has run for its limit of 1 seconds' in running.wait(job).error
    assert running.client.jobs(last=1)[0].remedy.limits.keys() == {"seconds.seconds"}
    running.client.resume(job, {"seconds.seconds": 600})
    assert running.wait(job).state == "done"


def test_a_sub_teams_limit_can_be_given_at_the_start_and_a_fork_keeps_it(running):
    job = running.run(plan=[subtask("s", "depth", input=1)], limits={"depth.depth": 2})
    fork = running.client.fork(job.id, redo=["s"])
    assert (job.state, running.wait(fork.id).state) == ("done", "done")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--limit", "botom.usd=1"], 'no sub-team "botom". Did you mean "bottom"?'),
        (["--limit", "bottom.steps=0"], "The limit bottom.steps"),
        (["--limit", "bottom.euros=1"], "euros"),
        (["--limit", "rounds.usd=1", "--model", "openai:new"], "the price of openai:new"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(running, words, said):
    refused = running.cli("submit", "Go.", *words)
    assert (refused.status, said in refused.stderr) == (2, True), refused.stderr


def test_a_sub_teams_usd_limit_is_refused_if_its_model_has_no_price(cluster):
    cluster.team("{name: in, limits: {usd: 1}, workers: {w: {}}}", folder="in")
    refused = cluster.team("{name: out, workers: {w: {team: in}}}").cli("submit", "Go.")
    assert (refused.status, "usd_per_million_tokens" in refused.stderr) == (2, True)
