"""`chordal eval`, with scripted models. "good" answers every case, and "poor" only even ones."""

import json
import re

import pytest
import yaml

from harness import browser
from harness.model import Failure, call, delegate, finish, steps, subtask
from harness.waiting import until

PRICE = "max_output_tokens: 100, usd_per_million_tokens: {input: 100, output: 100}"
STOCK = '{use: "tools.py:stock", repeatable: true}'
TEAM = f"""
name: shop
memory: true
notify: tools.py:notify
models:
  good: {{name: "openai-chat:good", {PRICE}}}
  poor: {{name: "openai-chat:poor", {PRICE}}}
supervisor: {{model: good, instructions: Be kind.}}
workers:
  clerk: {{model: good, instructions: Count well., cache: true, tools: [{STOCK}, Write]}}
  till: {{model: good, tools: [{STOCK}, {{use: "tools.py:refund", approval: true}}]}}
  adder: {{function: "tools.py:notify"}}
"""
CODE = """
def stock(n: int) -> int:
    return n * 10

def refund() -> str:
    return f"Refund {mark('refund')}."

def notify(event):
    mark("notice")

def score(job, case):
    return case.data / 10
"""


def work(asked):
    if "grade" in asked.tools:
        return call("grade", reason="It is <b>rude</b>.", passed="Please" in asked.prompt)
    if asked.step:
        return asked.last
    if "Refund" in asked.prompt:
        return call("refund")
    if "Write" in asked.prompt:
        return call("Write", file_path="note.txt", content="hello")
    number = int(re.search(r"\d+", asked.prompt)[0])
    return "No idea." if asked.model == "poor" and number % 2 else call("stock", n=number)


def supervise(asked):
    goal = re.search(r"Goal: (.*)", asked.prompt)[1]
    plan = delegate(subtask("a", "till" if "Refund" in goal else "clerk", goal))
    return steps(plan, finish("", include=["a"]))(asked)


@pytest.fixture
def shop(running, model):
    model.worker, model.supervisor = work, supervise
    return running


def counting(count):
    expect = lambda n: {"contains": n * 10, "tools": ["stock"]}  # noqa: E731
    return [
        {"name": f"c{n}", "goal": f"Count {n}", "expect": expect(n)} for n in range(1, count + 1)
    ]


@pytest.fixture
def cases(running, request):
    name = re.sub(r"\W", "", request.node.name)
    return lambda listed: running.write(f"{name}.yaml", yaml.safe_dump({"cases": listed}))


def outcomes(variant):
    return [each["status"] for each in variant["cases"]]


def test_two_models_get_the_right_counts_and_leave_no_trace(shop, model, cases):
    words = ["eval", cases(counting(4)), "--model", "good", "--model", "poor", "--repeat", "2"]
    ran = shop.cli(*words, "--min-pass", "0.9", "--json")
    good, poor = ran.json["variants"]
    assert (ran.status, good["passed"], good["runs"], poor["passed"], poor["runs"]) == (
        1,
        8,
        8,
        4,
        8,
    )
    assert (good["interval"], poor["interval"]) == ([0.6756, 1], [0.2152, 0.7848])
    assert (good["usage"]["requests"], poor["usage"]["requests"]) == (32, 28)
    assert sum(asked.model == "poor" for asked in model.asked) == 28
    [difference] = ran.json["differences"]
    assert (difference["first_better"], difference["significant"]) == (["c1", "c3"], False)
    assert (shop.client.jobs(), shop.client.memory_list(), shop.marks("notice")) == ([], [], [])
    assert shop.client.status(poor["cases"][0]["job"]).answer == "No idea."

    ran = shop.cli(*words, "--min-pass", "0.5")
    assert (ran.status, len(model.asked)) == (0, 120)
    assert 'contains: expected "10", but the answer is "No idea."' in ran.stdout
    assert re.search(r"poor +4 of 8 \(50%\) +22% to 78%", ran.stdout)
    assert "too small to trust" in ran.stdout


def test_an_eval_that_is_killed_goes_on_without_paying_again(shop, model, cases):
    gate = model.gate()
    model.worker = lambda asked: ("3" not in asked.prompt or gate.wait()) and work(asked)
    words = ["eval", cases(counting(4)), "--json", "--limit", "usd=10"]
    first = shop.spawn(*words)
    until(lambda: "[3/4]" in first.log)
    first.kill()
    gate.set()
    ran = shop.cli(*words)
    assert (ran.status, ran.json["variants"][0]["passed"], len(model.asked)) == (0, 4, 16)


def test_an_eval_stops_at_its_budget_and_goes_on_with_a_larger_one(shop, model, cases):
    judged = [each | {"expect": {"judge": "Polite."}} for each in counting(20)]
    ran = shop.cli("eval", path := cases(judged), "--limit", "usd=1", "--json")
    [team] = ran.json["variants"]
    assert (ran.status, team["runs"] + team["not_run"]) == (3, 20)
    assert 5 < team["runs"] < 20
    assert team["usage"]["usd"] + team["judge_usage"]["usd"] == pytest.approx(
        len(model.asked) * 0.012
    )
    assert len(model.asked) * 0.012 <= 1
    assert {each["passed"] for each in team["cases"] if each["status"] == "not_run"} == {None}
    assert shop.cli("eval", path, "--limit", "usd=5", "--json").json["variants"][0]["runs"] == 20
    assert len(model.asked) == 100


def test_an_eval_ends_at_its_seconds_limit_though_a_call_hangs(shop, model, cases):
    model.worker = lambda asked: model.gate().wait() and "Late."
    [team] = shop.client.eval(cases(counting(2)), limits={"seconds": 0.5, "usd": 1}).variants
    assert (team.runs, team.not_run) == (0, 2)


def test_an_outage_is_no_wrong_answer_and_is_run_again(shop, model, cases):
    model.worker = lambda asked: Failure(402, "No credit.") if "2" in asked.prompt else work(asked)
    ran = shop.cli(
        "eval", path := cases(counting(2)), "--json", "--parallel", "1", "--min-pass", "1"
    )
    assert (ran.status, outcomes(ran.json["variants"][0])) == (3, ["passed", "error"])
    model.worker, before = work, len(model.asked)
    assert (shop.cli("eval", path).status, len(model.asked) - before) == (0, 4)


def test_requests_are_answered_as_each_case_says_and_stay_out_of_the_inbox(shop, cases):
    listed = [
        {"name": "yes", "requests": "approve", "expect": {"tools": "refund"}},
        {"name": "no", "requests": "reject", "expect": {"not_tools": "refund"}},
        {"name": "unset"},
        {"name": "waits", "expect": {"state": "waiting"}},
    ]
    ran = shop.cli(
        "eval", cases([each | {"goal": "Refund"} for each in listed]), "--json", "--live"
    )
    assert outcomes(ran.json["variants"][0]) == ["passed", "passed", "failed", "passed"]
    assert ran.stderr.startswith("The team's tools really run")
    assert (len(shop.marks("refund")), shop.client.inbox()) == (1, [])


def test_solo_has_the_teams_instructions_tools_and_approvals(shop, model, cases):
    listed = [*counting(1), {"name": "r", "goal": "Refund", "expect": {"state": "waiting"}}]
    result = shop.client.eval(cases(listed), solo=True, models=["good"])
    assert [(v.name, v.passed, v.usage.requests) for v in result.variants] == [
        ("good", 2, 6),
        ("solo", 2, 3),
    ]
    [first, *_] = (asked for asked in model.asked if asked.tools == ["stock", "Write", "refund"])
    assert "Be kind." in first.system and "Count well." in first.system
    assert result.notes == ['The solo agent lacks the function worker "adder".']


def test_each_kind_of_expectation_can_pass_and_can_fail(sandbox, shop, model, cases):
    expectations = [
        ("Count 1", {"equals": 10}, {"equals": "1"}),
        ("Count 1", {"matches": "^1"}, {"matches": "^0"}),
        ("Count 1", {"not_tools": "refund"}, {"not_tools": "stock"}),
        ("Write", {"check": ["grep", "hello", "note.txt"]}, {"check": ["grep", "bye", "note.txt"]}),
    ]
    listed = [{"goal": goal, "expect": each} for goal, *pair in expectations for each in pair]
    listed += [
        {"goal": goal, "expect": {"judge": "Polite."}} for goal in ("Please count 1", "Count 1")
    ]
    listed += [
        {"goal": "Count 1", "data": n, "expect": {"function": "tools.py:score"}} for n in (9, 1, 70)
    ]
    result = shop.client.eval(cases([each | {"name": n} for n, each in enumerate(listed)]))
    runs = result.variants[0].cases
    assert [each.status for each in runs] == ["passed", "failed"] * 6 + ["error"]
    assert runs[9].failures[0].startswith("judge (model-graded)")
    judge = next(asked for asked in model.asked if "grade" in asked.tools)
    assert (json.loads(judge.prompt)["answer"], judge.system[-7:]) == ("10", "Polite.")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("expect: {contians: x}", 'mean "contains"'),
        ("expect: {tools: [stok]}", 'mean "stock"'),
        ("expect: {matches: '('}", "regular expression"),
        ("expect: {function: tools.py:scor}", 'mean "score"'),
        ("expect: {contains: [47.50]}", "in quotes"),
        ("expect: {judge: }", "blank `judge`"),
        ("expect: {state: done, contains: [], check: }", "any answer would pass"),
        ("expect: {judge: ' ', contains: x}", "is blank"),
        ("requests: yes", "approve, reject"),
        ("workspace: nowhere", "no folder"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_anything_is_paid(shop, model, line, said):
    text = f"cases:\n- {{name: a, goal: Count 1}}\n- name: b\n  goal: Count 2\n  {line}\n"
    ran = shop.cli("eval", shop.write("bad.yaml", text))
    assert (ran.status, "bad.yaml:5" in ran.stderr, said in ran.stderr, model.asked) == (
        2,
        True,
        True,
        [],
    )


def test_the_page_loads_nothing_and_shows_a_models_text_as_text(shop, cases):
    listed = [
        *counting(2),
        {"name": "<img src=x>", "goal": "Count 2", "expect": {"judge": "Kind."}},
    ]
    path = shop.root / "eval.html"
    shop.cli("eval", cases(listed), "--model", "good", "--model", "poor", "--output", path)
    with browser.chromium() as chromium, browser.tab(chromium) as page:
        page.goto(path.as_uri())
        assert (page.requests, page.locator("img, b").count()) == ([path.as_uri()], 0)
        assert page.locator("#chart circle").count() == 2
        states = page.locator("#cases .state").all_inner_texts()
        assert states == ["passed", "failed", "passed", "passed", "failed", "failed"]


@pytest.mark.parametrize(
    "before",
    [b"", b"\xef\xbb\xbf# Mine.\r\ncases:\r\n    - name: count-4  # Kept.\r\n      goal: Count 2"],
)
def test_a_past_job_is_added_as_a_case_and_the_rest_of_the_file_stays(cluster, model, before):
    model.worker, model.supervisor = work, supervise
    cluster.team(TEAM, CODE).start()
    (path := cluster.folder / "cases.yaml").write_bytes(before)
    assert cluster.cli("eval", path, "--add", cluster.run("Count 4").id).status == 0
    assert path.read_bytes().startswith(before)
    added = yaml.safe_load(path.read_bytes())["cases"][-1]
    assert added["expect"] == {"state": "done", "equals": "40", "tools": ["stock"]}
    [team] = cluster.client.eval(path).variants
    assert team.passed == team.runs == 1 + bool(before)
