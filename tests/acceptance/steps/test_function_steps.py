"""A function's steps run once, whatever makes the function run again."""

import re
import time

import pytest

from chordal.testing import say
from harness.model import Failure, subtask
from harness.waiting import until

CODE = """
import datetime, functools, random, sqlite3, uuid
import chordal, httpx2, pydantic


def pay(order, euros):
    mark("paid", f"{order} {euros}")
    return {"receipt": uuid.uuid4().hex}


def pay_ask_pay(a):
    mark("top")
    first = a.step("pay", pay, "A-1", euros=10)
    mark("receipts", first["receipt"])
    euros = int(a.ask("How much more?"))
    a.step("pay", pay, "A-1", euros=euros)
    return euros


class Order(BaseModel):
    day: datetime.date


def find(database) -> Order:
    return Order(day=database.execute("select '2026-03-04'").fetchone()[0])


def typed(a):
    order = a.step("find", find, sqlite3.connect(":memory:"), repeatable=True)
    mark("seen", repr((order, a.step("pair", lambda: (1, 2), repeatable=True))))
    a.sleep(0.01)


class Declined(chordal.NoEffectError):
    def __init__(self, *, code):
        super().__init__(f"code {code}")
        self.code = code


def decline():
    mark("declined")
    raise Declined(code=51)


def caught(a):
    try:
        a.step("card", decline)
    except Declined as error:
        mark("seen", f"{error} {error.code}")
    a.sleep(0.01)


def fails_late(a):
    euros = a.model("How much?")
    a.step("pay", pay, "A-1", euros)
    note = a.model("Write a note.")
    if a.attempt == 1:
        raise ValueError("Not yet.")
    a.step("pay", pay, "A-1", euros)
    return note


def fails_early(a):
    return int(a.model("How much?"))


def random_amount(a):
    a.step("pay", pay, "A-1", random.random())
    a.sleep(0.01)


def fewer_steps(a):
    if mark("top") == 1:
        a.step("pay", pay, "A-1", 10)
        a.sleep(0.01)


async def in_parallel(a):
    is_first_run = mark("top") == 1

    async def slowly(order):
        mark("began", order)
        while len((HERE / "began.marks").read_text().split()) < 2:
            await asyncio.sleep(0.01)
        return order.lower()

    async def branch(order):
        await asyncio.sleep(0.2 * (is_first_run == (order == "A")))
        return await a.step("lower", slowly, order), await a.ask(f"Is {order} right?")

    return await asyncio.gather(branch("A"), branch("B"))


async def forgetful(a):
    a.step("pay", pay, "A-1", 10)


def notes(a):
    def write(path):
        mark("wrote")
        with path.open("a") as file:
            file.write("step\\n")
        return str(path)

    path = Path(a.workspace, "notes.txt")
    with path.open("a") as file:
        file.write("top\\n")
    written = a.step("write", write, path)
    a.sleep(0.01)
    return Path(written).read_text()


class Mood(BaseModel):
    mood: str


def classify(a):
    found = a.model("How is it?", output=Mood, model="priced")
    a.sleep(0.01)
    return [type(found).__name__, found.mood]


def poorly_classify(a):
    return a.model("How is it?", output={"type": "object", "required": ["mood"]})


async def models_at_once(a):
    return await asyncio.gather(*(a.model(f"Say {n}.") for n in range(a.input)))


def times_out(a):
    def charge():
        if mark("charged") == 1:
            raise TimeoutError("The bank is silent.")
        return "again"

    return a.step("charge", charge)


def keyed(a):
    def charge(idempotency_key):
        if mark("keys", idempotency_key) == 1:
            raise TimeoutError("The bank is silent.")

    a.step("charge", charge)


def gives_secret(a):
    token = a.step("log in", lambda: a.context["api_token"], repeatable=True)
    a.sleep(0.01)
    a.step("call", lambda token: mark("tokens", token), token)


async def race(a):
    waits = {asyncio.ensure_future(a.wait_for(name)): name for name in ("paid", "cancelled")}
    done, left = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    for each in left:
        each.cancel()
    mark("won", waits[done.pop()])
    await a.ask("Go on?")


async def both_events(a):
    got = []
    await a.wait_for("go")
    while len(got) < 2:
        waits = [asyncio.ensure_future(a.wait_for(name)) for name in ("paid", "refund")]
        done, left = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for each in left:
            each.cancel()
        got += [each.result() for each in done]
    await a.sleep(0.01)
    return sorted(got)


class Customer:
    def __init__(self, name):
        self.name, self.calls = name, mark("customers")

    def pay(self):
        return pay(self.name, 1)


def brings_its_own(a):
    name = "Bob" if mark(a.input) > 1 and a.input != "same" else "Ada"
    steps = {
        "closure": [lambda: pay(name, 1)],
        "default": [lambda order=name: pay(order, 1)],
        "partial": [functools.partial(pay, name, 1)],
        "method": [Customer(name).pay],
        "object": [lambda customer: customer.pay(), Customer(name)],
    }
    a.step("pay", *steps.get(a.input, steps["method"]))
    a.sleep(0.01)


def library_errors(a):
    def refused():
        request = httpx2.Request("POST", "http://bank.invalid")
        httpx2.Response(402, json={"why": "empty"}, request=request).raise_for_status()

    for function in (lambda: Order(day="never"), lambda: open("/no/such"), refused):
        try:
            a.step("try", function, repeatable=True)
        except pydantic.ValidationError as error:
            mark("seen", error.errors()[0]["loc"])
        except FileNotFoundError as error:
            mark("seen", f"{error.errno} {error.filename}")
        except httpx2.HTTPStatusError as error:
            mark("seen", f"{error.response.status_code} {error.response.json()}")
    a.sleep(0.01)


class Login(BaseModel):
    token: pydantic.SecretStr
    tries: int = pydantic.Field(0, exclude=True)


def log_in() -> Login:
    return Login(token="tok_123", tries=7)


def whole_model(a):
    login = a.step("log in", log_in, repeatable=True)
    mark("seen", f"{login.token.get_secret_value()} {login.tries}")
    a.sleep(0.01)


def waits_in_a_step(a):
    a.step("pay", lambda: a.sleep(0.01))


def withheld(a):
    return a.step("withheld", lambda: "paid")


class Broken(chordal.Hooks):
    def after_tool(self, call, result):
        assert call.tool != "withheld"
"""
NAMES = re.findall(r"(?m)^(?:async )?def (\w+)\(a\):", CODE)
TEAM = """
name: shop
hooks: [tools.py:Broken]
models:
  priced: {name: "openai-chat:priced", usd_per_million_tokens: {input: 1000, output: 1000}}
supervisor: {merge: collect}
workers:
  alone: {function: "tools.py:pay_ask_pay", process: true}
  guarded: {function: "tools.py:pay_ask_pay", approval: true}
""" + "".join(f'  {name}: {{function: "tools.py:{name}"}}\n' for name in NAMES)


def submit(cluster, worker, input=None, **more):
    return cluster.submit(plan=[subtask("s", worker, input=input)], **more)


def run(cluster, worker, input=None, **more):
    return cluster.wait(submit(cluster, worker, input, **more))


def answer(cluster, job, text):
    [request] = cluster.wait(job).requests
    cluster.client.answer(request.id, text)
    return cluster.wait(job)


@pytest.mark.parametrize("worker", ["pay_ask_pay", "alone"])
def test_after_a_wait_a_finished_step_returns_its_value_and_does_not_run(running, worker):
    waiting = run(running, worker)
    assert [(r.kind, r.text) for r in waiting.requests] == [("question", "How much more?")]
    job = answer(running, waiting.id, "5")
    assert (job.state, job.subtasks[0].output, job.subtasks[0].attempts) == ("done", 5, 1)
    assert running.marks("paid") == ["A-1 10", "A-1 5"]
    assert len(running.marks("receipts")) == 2 and len(set(running.marks("receipts"))) == 1
    assert [(e.tool, e.arguments["euros"], e.state) for e in job.effects] == [
        ("pay", 10, "done"),
        ("pay", 5, "done"),
    ]
    assert [(each.tool, each.worked) for each in job.subtasks[0].tools] == [("pay", 2)]
    assert "Traceback" not in running.logs()


def test_going_on_after_a_wait_needs_no_second_approval(running):
    [approval] = (job := run(running, "guarded")).requests
    running.client.approve(approval.id)
    job = answer(running, job.id, "5")
    assert job.state == "done"
    assert [(e.name, e.state) for e in job.effects if not e.tool] == [("guarded", "done")]
    assert len(running.events(job.id, "request_opened")) == 2


def test_a_run_that_is_cancelled_while_it_waits_has_an_unknown_outcome(running):
    [approval] = (job := run(running, "guarded")).requests
    running.client.approve(approval.id)
    running.wait(job.id)
    effects = running.client.cancel(job.id).effects
    assert [(each.name, each.state) for each in effects] == [
        ("guarded", "unknown"),
        ("pay", "done"),
    ]


def test_a_step_runs_on_its_callers_thread_and_returns_the_same_on_each_run(running):
    assert run(running, "typed").state == "done"
    assert running.marks("seen") == ["(Order(day=datetime.date(2026, 3, 4)), [1, 2])"] * 2


def test_what_a_step_raised_is_raised_again_as_its_own_class(running):
    assert run(running, "caught").state == "done"
    assert running.marks("seen") == ["code 51 51"] * 2 and len(running.marks("declined")) == 1


def test_a_retry_keeps_the_steps_up_to_its_last_effect_and_takes_the_rest_afresh(running, model):
    model.worker = lambda asked: f"reply {len(model.asked)}"
    job = run(running, "fails_late")
    assert job.subtasks[0].output == "reply 3"
    assert [each.prompt for each in model.asked] == ["How much?", *["Write a note."] * 2]
    assert running.marks("paid") == ["A-1 reply 1"] * 2, "the second is the function's own"


def test_a_retry_with_no_effect_behind_it_asks_the_model_again(running, model):
    model.worker = lambda asked: "lots" if len(model.asked) == 1 else "7"
    assert run(running, "fails_early").subtasks[0].output == 7


def test_code_that_takes_other_steps_fails_and_pays_nothing_more(running):
    jobs = [submit(running, name) for name in ("random_amount", "fewer_steps")]
    other, fewer = (running.wait(each).subtasks[0] for each in jobs)
    assert (other.state, other.attempts, fewer.state) == ("failed", 1, "failed")
    assert 'Before, it took the step "pay" with {"order": "A-1", "euros": 0.' in other.error
    assert 'Now it asked for the step "pay"' in other.error
    assert "Now it ended without that" in fewer.error
    assert len(running.marks("paid")) == 2


def test_parallel_steps_keep_their_own_values_in_whatever_order_they_come(running):
    job = run(running, "in_parallel")
    assert len(job.requests) == 2
    for each in job.requests:
        running.client.answer(each.id, each.text[3] * 2)
    until(lambda: running.client.status(job.id).ended)
    assert running.wait(job.id).subtasks[0].output == [["a", "AA"], ["b", "BB"]]
    assert sorted(running.marks("began")) == ["A", "B"]


def test_the_wait_that_won_a_race_wins_it_again(running):
    job = run(running, "race").id
    running.client.send(job, "cancelled")
    running.wait(job)
    running.client.send(job, "paid")
    assert answer(running, job, "yes").state == "done"
    assert running.marks("won") == ["cancelled"] * 2


def test_a_step_that_is_not_awaited_is_an_error(running):
    error = run(running, "forgetful").subtasks[0].error
    assert 'The step "pay" was never taken' in error


def test_a_steps_files_come_back_when_the_function_gets_to_it(running, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "notes.txt").write_text("given\n")
    job = run(running, "notes", workspace=folder)
    assert job.subtasks[0].output == "given\ntop\nstep\n"
    assert job.subtasks[0].changed == ["notes.txt"] and len(running.marks("wrote")) == 1


def test_a_model_step_is_priced_and_gives_an_instance_of_its_type(running, model):
    model.worker = lambda asked: '```json\n{"mood": "calm"}\n```'
    job = run(running, "classify")
    assert job.subtasks[0].output == ["Mood", "calm"]
    assert [each.model for each in model.asked] == ["priced"]
    assert (job.usage.requests, job.usage.usd) == (1, pytest.approx(0.12))


def test_a_reply_that_does_not_match_its_schema_is_never_returned(running, model):
    model.worker = lambda asked: say({"other": 1})
    assert "'mood' is a required property" in run(running, "poorly_classify").subtasks[0].error


def test_a_model_step_waits_for_its_budget_and_goes_on_when_that_is_raised(running, model):
    model.worker = lambda asked: say({"mood": "calm"})
    job = run(running, "classify", limits={"usd": 0.01})
    assert (job.state, model.asked) == ("paused", [])
    running.client.resume(job.id, limits={"usd": 100})
    assert running.wait(job.id).state == "done" and len(model.asked) == 1


def test_model_steps_are_in_flight_together_and_each_holds_its_own_reservation(running, model):
    def slowly(asked):
        until(lambda: model.most_in_flight >= 2)
        time.sleep(0.1)
        return asked.prompt

    model.worker = slowly
    job = run(running, "models_at_once", 6, limits={"tokens": 20_000})
    assert job.subtasks[0].output == [f"Say {n}." for n in range(6)]
    assert model.most_in_flight == 2, "the budget has room for two worst cases"
    assert (job.usage.requests, job.usage.lost_requests) == (6, 0)


def test_a_model_that_refuses_fails_the_subtask_and_is_asked_again_on_resume(running, model):
    model.worker = lambda asked: Failure(402, "No credit.")
    job = run(running, "fails_early")
    assert (job.state, job.subtasks[0].attempts) == ("failed", 1) and "credit" in job.error
    model.worker = lambda asked: "7"
    running.client.resume(job.id)
    assert running.wait(job.id).subtasks[0].output == 7


def test_a_step_with_an_unknown_outcome_waits_for_a_person_before_a_retry(running):
    job = run(running, "times_out")
    assert [(each.kind, each.tool) for each in job.requests] == [("escalation", "charge")]
    assert answer(running, job.id, '{"id": 7}').subtasks[0].output == {"id": 7}
    assert len(running.marks("charged")) == 1


def test_a_step_that_takes_a_key_is_run_again_with_the_same_one(running):
    assert run(running, "keyed").state == "done"
    first, second = running.marks("keys")
    assert first == second != ""


def test_a_secret_reaches_the_next_step_and_no_page(running):
    job = run(running, "gives_secret", context={"api_token": "tok-1234567890"})
    assert running.marks("tokens") == ["tok-1234567890"]
    report = running.client.report(job.id)
    assert "Calls log in" in report and "tok-1234567890" not in report + job.model_dump_json()


def test_a_fork_gets_the_values_of_its_originals_effects(running):
    job = answer(running, run(running, "pay_ask_pay").id, "5")
    fork = answer(running, running.client.fork(job.id, redo=["s"]).id, "5")
    assert fork.state == "done" and running.marks("paid") == ["A-1 10", "A-1 5"]
    assert len(set(running.marks("receipts"))) == 1


def test_an_event_that_loses_a_race_is_not_lost(running):
    job = run(running, "both_events").id
    for name in ("paid", "refund", "go"):
        running.client.send(job, name, name)
    assert running.wait(job).subtasks[0].output == ["paid", "refund"]


def test_a_step_is_also_known_by_what_its_function_brings_along(running):
    ways = ["same", "closure", "default", "partial", "method", "object"]
    same, *others = map(running.wait, [submit(running, "brings_its_own", each) for each in ways])
    assert same.state == "done", "a counter that changes as its object is used is no part of it"
    for job in others:
        assert re.search(r'took the step "pay" with .*Ada.* Now .*Bob', job.error), job.error
    assert set(running.marks("paid")) == {"Ada 1"}


def test_a_librarys_error_is_handled_the_same_on_each_run(running):
    assert run(running, "library_errors").state == "done"
    assert running.marks("seen") == ["('day',)", "2 /no/such", "402 {'why': 'empty'}"] * 2


def test_a_model_comes_back_with_its_secrets_and_its_excluded_fields(running):
    job = run(running, "whole_model")
    assert running.marks("seen") == ["tok_123 7"] * 2
    assert "tok_123" not in running.client.report(job.id)


def test_an_effect_cannot_wait(running):
    assert "cannot wait or ask" in run(running, "waits_in_a_step").error


def test_a_result_that_a_hook_has_failed_on_is_no_value(running):
    job = submit(running, "withheld")
    [failed, *_] = until(lambda: running.events(job, "attempt_failed"))
    assert 'StepError: The step "withheld" has no result' in failed.error


def test_the_test_kit_fakes_a_step_and_knows_a_misspelt_one(running, chordal_client):
    client = chordal_client(running.folder, tools={"charge": lambda: {"id": 7}})
    assert client.run(plan=[subtask("s", "times_out")]).subtasks[0].output == {"id": 7}
    with pytest.raises(AssertionError, match="no tool"):
        chordal_client(running.folder, tools={"chareg": lambda: 1})
