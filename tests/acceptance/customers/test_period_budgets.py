"""The budgets of a scope and of the team, held by several processes together."""

import contextlib
import glob
import json
import os
import random
import re
from datetime import UTC, datetime

import pytest

import chordal
from chordal_cluster import folders
from harness.cluster import Cluster
from harness.model import finish, subtask
from harness.providers.formats import Reply
from harness.redis_server import RedisServer
from harness.server import Server
from harness.waiting import until

# A call costs at most $0.10, and exactly that if it writes 100 tokens.
MODELS = """
models:
  m:
    name: m
    base_url: MODEL_URL/v1
    max_output_tokens: 100
    usd_per_million_tokens: {input: 0, output: 1000}
  dear:
    name: dear
    base_url: MODEL_URL/v1
    max_output_tokens: 50
    usd_per_million_tokens: {input: 0, output: 100000}
supervisor: {merge: collect}
"""
WORKERS = """
  w: {model: m}
  sub: {team: sub}
  dear: {model: dear}
  slow: {function: "tools.py:slow", approval: true}
  pays: {function: "tools.py:pays", approval: true}
"""
BASE = f"name: shop{MODELS}notify: tools.py:tell\nworkers: {WORKERS}\n"
TEAM = BASE + "budgets: {scope: {usd: 1, per: day}}"
FILES = {
    "sub/team.yaml": "{name: sub, supervisor: {plan: tools.py:plan, merge: collect}, "
    "workers: {v: {model: m}}}",
    "sub/tools.py": "def plan(brief):\n    return [{'instruction': 'Go.'}] * 15\n",
}
CODE = """
def slow(assignment):
    hold("slow")

def pays(assignment):
    mark("paid")

def tell(job, event):
    if event.kind.startswith("budget"):
        mark("told", f"{event.kind} {event.of} {job.scope} {event.limit.get('usd')}")
"""
SLOTS = [32, 32]


@pytest.fixture(autouse=True)
def full_replies(model):
    model.worker = lambda asked: Reply("ok", output_tokens=100)


def calls(count, worker="w"):
    return [subtask(f"s{n}", worker) for n in range(count)]


def written(cluster, team):
    for name, text in FILES.items():
        cluster.write(name, text)
    return cluster.team(team, CODE)


def test_a_scopes_jobs_stop_at_its_budget_together_and_go_on_when_it_is_raised(running, model):
    jobs = [running.submit(plan=calls(4), scope="acme") for _ in range(5)]
    other = running.run(plan=calls(10), scope="other"), running.run(plan=calls(12))
    stopped = [each for each in map(running.wait, jobs) if each.state == "paused"]

    assert [each.state for each in other] == ["done", "done"]
    assert len(model.asked) == 10 + 10 + 12 and len(stopped) >= 3
    assert "$1.00 of its $1.00 for the day" in stopped[0].error
    assert stopped[0].error.endswith("chordal budget --scope acme")
    shown = running.cli("budget", "--scope", "acme", "--json").json
    assert (shown["limit"]["usd"], shown["spent"]) == (1, {"usd": 1, "tokens": 2000})
    assert datetime.fromisoformat(shown["resets_at"]) == stopped[0].budget.resets_at

    assert "of its $2.00" in running.cli("budget", "--scope", "acme", "--set", "usd=2").stdout
    until(lambda: len(model.asked) == 42)  # With nobody looking at the jobs.
    assert {running.wait(job).state for job in jobs} == {"done"}
    told = until(
        lambda: len(found := [e for e in running.marks("told") if "acme" in e]) > 3 and found
    )
    assert sorted(told) == [
        "budget_reached scope acme 1",
        "budget_reached scope acme 2",
        "budget_warning scope acme 1",
        "budget_warning scope acme 2",
    ]


@pytest.mark.parametrize("whose", ["team", "scope"])
def test_a_budget_holds_with_1000_calls_in_flight(cluster, model, whose):
    written(cluster, BASE + f"budgets: {{{whose}: {{usd: 100}}}}")
    workers = (cluster.spawn("worker", "w", "--concurrency", 400) for _ in range(3))
    cluster.ready(cluster.spawn("supervisor"), *workers)
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and Reply("ok", output_tokens=100)
    scopes = (f"s{n}" if whose == "team" else "one" for n in range(12))
    jobs = [cluster.submit(plan=calls(100), scope=scope) for scope in scopes]
    until(lambda: model.in_flight >= 1000)
    until(lambda: any(cluster.events(job, "subtask_parked") for job in jobs))
    gate.set()

    assert "paused" in {cluster.wait(job).state for job in jobs}
    assert (len(model.asked), model.most_in_flight) == (1000, 1000)
    assert cluster.client.budget(None if whose == "team" else "one").spent.usd == 100


def test_calls_that_use_less_than_they_reserve_make_room_for_the_next(running, model):
    model.worker = lambda asked: Reply("ok", output_tokens=1)
    jobs = [running.submit(plan=calls(40), scope="thrifty") for _ in range(3)]
    assert {running.wait(job).state for job in jobs} == {"done"}
    assert model.most_in_flight <= 10


def test_a_sub_teams_calls_count_and_go_on_too(running, model):
    job = running.run(plan=calls(1, "sub"), scope="nested")
    assert (job.state, job.budget.of, len(model.asked)) == ("paused", "scope", 10)
    running.client.budget("nested", set={"usd": "none", "tokens": 100_000})
    assert (running.wait(job.id).state, len(model.asked)) == ("done", 15)


def test_resume_gets_no_job_past_a_budget_and_a_raise_lifts_no_other_pause(running, model):
    by_person = running.run(plan=calls(11), scope="held")
    resumed = running.cli("resume", by_person.id, "--limit", "usd=50", CHORDAL_MODEL=None)
    assert (resumed.status, "chordal budget --scope held" in resumed.stderr) == (3, True)
    assert (running.wait(by_person.id).state, len(model.asked)) == ("paused", 10)
    by_limit = running.run(plan=calls(1), scope="held", limits={"usd": 0.01})
    running.client.pause(by_person.id)

    running.client.budget("held", set={"usd": 9})
    found = [running.client.status(each.id) for each in (by_person, by_limit)]
    assert [(each.state, each.budget) for each in found] == [("paused", None)] * 2
    assert "on request" in found[0].error and "--limit usd=" in found[1].error


def test_a_customer_is_told_plainly_and_sees_no_figure_of_the_teams(running, server):
    running.client.budget("told", set={"usd": 0.1})
    running.run(plan=calls(1), scope="told")
    job, user = (
        running.run(plan=calls(1), scope="told", thread="t"),
        server.http("user", scope="told"),
    )
    reset = f"{job.budget.resets_at.day} {job.budget.resets_at:%B} at 00:00 UTC"
    said = f"Your allowance is used up. It resets on {reset}, and this goes on by itself then."

    assert user.get(f"/v1/jobs/{job.id}").json()["error"] == said
    assert user.get("/v1/jobs").json()["items"][0]["error"] == said
    assert "Your allowance is used up. This goes on by itself at" in user.get("/chat?thread=t").text
    assert user.get("/v1/budget").json()["limit"]["usd"] == 0.1
    assert user.get("/v1/budget?scope=other").status_code == 404
    own_operator = server.http("operator", scope="told")
    change = {"scope": "told", "set": {"usd": 99}}
    assert own_operator.post("/v1/budget", json=change).status_code == 403
    assert own_operator.delete("/v1/scopes/told").status_code == 403


def test_a_threads_turns_go_on_one_after_another(running, model):
    running.client.budget("chatty", set={"usd": 0})
    plans = ([subtask("a", "w", f"Turn {n}.")] for n in range(4))
    turns = [running.run(plan=plan, scope="chatty", thread="t").id for plan in plans]
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and Reply("ok", output_tokens=100)
    running.client.budget("chatty", set={"usd": 0.25})
    assert [running.client.status(each).state for each in turns[::-1]][:3] == ["pending"] * 3
    for each in turns[::-1]:
        running.client.resume(each)
    gate.set()
    assert [running.wait(each).state for each in turns] == ["done", "done", "paused", "paused"]

    running.client.budget("chatty", set={"usd": 1})
    assert {running.wait(each).state for each in turns[::-1]} == {"done"}
    order = [re.search(r"Turn (\d)", asked.prompt)[1] for asked in model.asked]
    assert (order, model.most_in_flight) == ([*"0123"], 1)


def test_what_is_approved_runs_although_the_job_is_at_its_budget(running):
    running.client.budget("owed", set={"usd": 0})
    job = running.run(plan=[subtask("a", "w"), subtask("b", "pays")], scope="owed")
    assert job.budget
    running.client.approve(job.requests[0].id)
    assert (bool(running.wait(job.id).budget), len(running.marks("paid"))) == (True, 1)
    assert running.client.audit(scope="owed")[-1].worker == "pays"


@pytest.mark.parametrize("is_approved_first", [True, False])
def test_an_approval_in_a_later_turn_takes_none_of_its_model_calls_ahead(
    running, model, is_approved_first
):
    client, scope = running.client, f"ordered-{is_approved_first}"
    client.budget(scope, set={"usd": 0})
    first = running.run(plan=[subtask("a", "w", "Turn 0.")], scope=scope, thread="t")
    plan = [subtask("a", "w"), subtask("b", "slow"), subtask("c", "w", after=["b"])]
    second = running.run(plan=plan, scope=scope, thread="t")
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "ok"
    acts = [
        lambda: client.approve(second.requests[0].id),
        lambda: client.budget(scope, set={"usd": 1}),
    ]
    for act in acts if is_approved_first else acts[::-1]:
        act()
        client.status(second.id)
    until(lambda: model.asked)
    running.release("slow")
    until(lambda: any(e.subtask == "c" for e in running.events(second.id, "subtask_parked")))
    assert ["Turn 0." in asked.prompt for asked in model.asked] == [True]
    gate.set()
    assert [running.wait(each.id).state for each in (first, second)] == ["done", "done"]


def test_a_chat_app_later_learns_the_answer_of_a_turn_that_met_the_budget(cluster, model):
    cluster.team("{name: shop, workers: {w: {}}}")
    cluster.supervisor()
    server = Server(cluster)
    model.supervisor = lambda asked: finish("It left on Monday.")
    cluster.client.budget("app", set={"tokens": 0})
    http, said = server.http("user", scope="app"), [{"role": "user", "content": "My order?"}]
    first = http.post("/v1/chat/completions", json={"model": "shop", "messages": said})
    said.append(first.json()["choices"][0]["message"])
    assert said[-1]["content"].startswith("Your allowance")

    cluster.client.budget("app", set={"tokens": "none"})
    cluster.wait(first.headers["x-chordal-job"])
    said.append({"role": "user", "content": "And?"})
    http.post("/v1/chat/completions", json={"model": "shop", "messages": said})
    assert "It left on Monday." in model.asked[-1].prompt


@pytest.mark.parametrize("seed", range(3))
def test_whatever_people_do_meanwhile_no_budget_is_passed_and_every_job_ends(running, model, seed):
    chance, client, scope = random.Random(seed), running.client, f"random-{seed}"
    jobs, tenths = [], 0
    client.budget(scope, set={"usd": 0})
    for act in chance.choices(
        ["submit", "raise", "approve", "pause", "resume", "cancel"], [6, 4, 3, 1, 2, 1], k=50
    ):
        with contextlib.suppress(chordal.StateError):
            if act == "submit" or not jobs:
                workers = chance.choices(["w", "pays", "sub"], [6, 3, 1], k=chance.randint(1, 3))
                plan = [subtask(f"s{n}", w, f"Do {len(jobs)}.{n}.") for n, w in enumerate(workers)]
                jobs.append(
                    running.submit(plan=plan, scope=scope, thread=chance.choice(["t", None]))
                )
            elif act == "raise":
                client.budget(scope, set={"usd": (tenths := tenths + chance.randint(1, 3)) / 10})
            elif act == "approve":
                for request in client.inbox(scope=scope)[:1]:
                    client.approve(request.id)
            else:
                getattr(client, act)(chance.choice(jobs))
        assert len(model.asked) <= tenths

    client.budget(scope, set={"usd": "none"})

    def have_all_ended():
        left = [job for job in map(client.status, jobs) if not job.ended]
        for job in left:
            with contextlib.suppress(chordal.StateError):
                for request in job.requests:
                    client.approve(request.id)
                if "on request" in (job.error or ""):
                    client.resume(job.id)
        return not left

    until(have_all_ended)
    assert {client.status(job).state for job in jobs} <= {"done", "cancelled"}


def test_a_call_that_is_too_dear_holds_back_none_that_fits(running):
    running.client.budget("mixed", set={"usd": 0})
    job = running.run(plan=[subtask("a", "dear"), subtask("b", "w")], scope="mixed")
    running.client.budget("mixed", set={"usd": 2})
    assert running.wait(job.id).budget.is_too_small
    assert running.states(job.id) == {"a": "queued", "b": "done"}


def test_the_teams_budget_stops_every_scope_and_shows_none_of_them_its_figures(cluster, model):
    written(cluster, BASE + "budgets: {team: {usd: 0.37}}").start()
    plan = cluster.write("plan.json", json.dumps(calls(4)))
    ran = cluster.cli("run", "--plan", plan, "--scope", "a")
    assert (ran.status, "the team's budget is at least 80% spent" in ran.stderr) == (3, True), (
        ran.stderr
    )
    [job] = cluster.client.jobs()
    assert "the team's budget for the month" in job.error
    assert "0.37" not in job.error + cluster.cli("events", job.id, "--json").stdout
    assert until(lambda: cluster.marks("told"))[0].endswith(" team a 0.37")

    cases = cluster.write(
        "cases.yaml", "- {name: one, plan: [{worker: w}], expect: {contains: ok}}"
    )
    stopped = cluster.cli("eval", cases)
    assert "the team's budget" in stopped.stdout + stopped.stderr
    cluster.client.budget(set={"usd": 9})
    assert (cluster.wait(job.id).state, len(model.asked)) == ("done", 4)


def test_a_call_that_no_reset_would_make_room_for_says_so(running):
    running.client.budget("tiny", set={"usd": 0.05})
    job = running.run(plan=calls(1), scope="tiny")
    assert job.budget.is_too_small and "resets" not in job.error + job.budget.for_customer()


def test_what_was_set_outlasts_a_new_team_file_and_the_rest_follows_the_file(cluster, model):
    supervisor, _ = written(cluster, BASE + "budgets: {scope: {usd: 0.2, per: day}}").start()
    cluster.client.budget("set", set={"usd": 0.1})
    by_file, by_hand = (cluster.run(plan=calls(3), scope=scope) for scope in ("file", "set"))
    supervisor.kill()

    written(cluster, BASE + "budgets: {scope: {usd: 5, per: day}}")
    assert cluster.client.budget("file").limit.usd == 0.2, "only a supervisor deploys a file"
    cluster.supervisor()
    assert [cluster.wait(each.id).state for each in (by_file, by_hand)] == ["done", "paused"]
    assert cluster.client.budget("set", set={"usd": "default"}).limit.usd == 5
    assert cluster.wait(by_hand.id).state == "done"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--set", "usd=-1"], "usd"),
        (["--set", "usd=lots"], "usd"),
        (["--set", "uds=5"], 'Did you mean "usd"?'),
        (["--set", "per=week"], "per"),
        (["--set", "per=none"], "per"),
        (["--set", "20"], "--set takes NAME=VALUE"),
        (["--scope", ""], "scope"),
    ],
)
def test_a_mistake_sets_nothing(running, words, said):
    refused = running.cli("budget", *words)
    assert (refused.status, said in refused.stderr) == (2, True), refused.stderr
    assert running.client.budget().set == []


def test_dollars_cannot_hold_a_model_with_no_price(cluster):
    client = cluster.team("{name: t, budgets: {scope: {usd: 5}}, workers: {w: {}}}").client
    with pytest.raises(chordal.InputError, match="price of openai-chat:unknown"):
        chordal.Client(cluster.folder, redis=cluster.url, model="openai-chat:unknown").submit(
            "Go.", scope="a"
        )
    refused = cluster.cli("budget", "--set", "usd=1")
    assert (refused.status, client.jobs(), client.budget().limit.usd) == (2, [], None)


class Clock:
    """Of a Redis. Debian's own build cannot run under libfaketime."""

    def __init__(self, folder, moment):
        library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        binary = str(folders.downloads() / "redis-7.2.4/bin/redis-server")
        if not (library and os.path.exists(binary)):
            pytest.skip("libfaketime or Redis 7.2.4 is missing: source .ci/tools")
        self._file = folder / "offset"
        self.set(moment)
        faked = [f"LD_PRELOAD={library[0]}", f"FAKETIME_TIMESTAMP_FILE={self._file}"]
        faked += ["FAKETIME_CACHE_DURATION=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
        self.redis = RedisServer(folder / "redis", prefix=["env", *faked], binary=binary)

    def set(self, moment):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{moment.timestamp() - datetime.now(UTC).timestamp():+.0f}")
        draft.replace(self._file)

    def move_to(self, moment):
        self.set(moment)
        until(lambda: self.redis.client.time()[0] >= moment.timestamp())


@pytest.mark.parametrize(
    ("per", "reset"),
    [("day", datetime(2028, 2, 29, tzinfo=UTC)), ("month", datetime(2028, 3, 1, tzinfo=UTC))],
)
def test_a_job_goes_on_at_the_reset_and_a_call_counts_when_it_was_reserved(
    tmp_path, model, request, per, reset
):
    clock = Clock(tmp_path, datetime(2028, 2, 28, 12, tzinfo=UTC))
    cluster = Cluster(tmp_path, model, clock.redis)
    request.addfinalizer(cluster.close)
    written(cluster, BASE + f"budgets: {{scope: {{usd: 0.3, per: {per}}}}}").start()
    stopped = cluster.run(plan=calls(5), scope="stopped")
    assert (stopped.budget.resets_at, len(model.asked)) == (reset, 3)
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and Reply("ok", output_tokens=100)
    late = cluster.submit(plan=calls(1), scope="late")
    until(lambda: model.in_flight == 1)

    clock.move_to(reset)
    until(lambda: model.in_flight == 3)  # With nobody looking at the job.
    gate.set()
    assert [cluster.wait(job).state for job in (stopped.id, late)] == ["done", "done"]
    assert [cluster.client.budget(scope).spent.usd for scope in ("stopped", "late")] == [0.2, 0]
    rows = [(e["day"], e["scope"], e["usd"]) for e in cluster.client.usage("day,scope")]
    before = [("2028-02-28", "late", 0.1), ("2028-02-28", "stopped", 0.3)]
    assert rows == [*before, (f"{reset:%Y-%m-%d}", "stopped", 0.2)]
    for by in ("scope", "model"):
        spans = {"until": "2028-02-28"}, {"since": f"{reset:%Y-%m-%d}"}, {"since": "2028-02"}
        sums = [sum(row["requests"] for row in cluster.client.usage(by, **e)) for e in spans]
        assert sums == [4, 2, 6]
