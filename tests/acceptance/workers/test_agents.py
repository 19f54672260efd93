"""Agents: their tools, typed outputs, limits and approvals."""

import json

from harness.model import Failure, call, steps, subtask
from harness.providers.formats import Call, Reply
from harness.waiting import until

TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  clerk:
    tools:
      - tools.py:meet
      - tools.py:broken
      - tools.py:whose
      - tools.py:refund
      - {use: "tools.py:look", repeatable: true}
      - {use: "tools.py:pay", approval: "tools.py:large"}
      - {use: "tools.py:wipe", approval: true, approval_expires: 0.3}
      - {use: "tools.py:pid", process: true}
  typed:
    tools: [tools.py:refund, tools.py:keyed, tools.py:pay]
    output: tools.py:Receipt
    tries: 2
  schema:
    output: {type: object, properties: {n: {type: integer}}, required: [n]}
    tries: 1
  slow: {timeout: 0.5, tries: 1}
"""
CODE = """
class Receipt(BaseModel):
    order: str
    cents: int

async def meet(name: str) -> str:
    'Returns only once two calls are in flight.'
    mark("meet", name)
    while len((HERE / "meet.marks").read_text().split()) < 2:
        await asyncio.sleep(0.01)
    return f"met as {name}"

def broken() -> str:
    raise KeyError("shelf 9")

def whose(order: str, context: dict) -> str:
    return f"{order} for {context['customer']}"

def refund(order: str) -> str:
    return f"refund number {mark('refund', order)}"

def keyed(order: str, idempotency_key: str) -> str:
    mark("keyed", idempotency_key)
    return "ok"

def look(size: int = 5, tag: int = 0) -> str:
    return "x" * size

def pay(euros: float, to: str = "") -> str:
    mark("pay", euros)
    return f"paid {euros}"

def large(euros):
    return euros > 50

def wipe() -> str:
    mark("wipe")
    return "wiped"

def pid(at: Receipt) -> list:
    return [os.getpid(), at.cents]
"""
RECEIPT = '{"order": "A", "cents": 47}'


def run(cluster, worker="clerk", **given):
    return cluster.run(plan=[subtask("a", worker)], **given)


def test_the_calls_of_one_reply_run_in_parallel_and_are_answered_in_order(running, model):
    model.worker = steps([call("meet", name="one"), call("meet", name="two")], "Met.")
    assert run(running).answer == ["Met."]
    assert model.asked[1].results == ["met as one", "met as two"]


def test_the_model_is_told_of_each_kind_of_bad_call_and_goes_on(running, model):
    calls = [call("broken"), call("fly"), call("look", size="big"), Call("look", '{"size": 3')]
    model.worker = steps(calls, "Went on.")
    job = run(running)

    raised, unknown, mistyped, cut = model.asked[1].results
    assert "KeyError: 'shelf 9' (tools.py:" in raised
    assert 'no tool "fly"' in unknown
    assert "size: Input should be a valid integer" in mistyped
    assert "cut off" in cut
    assert (job.answer, job.subtasks[0].attempts) == (["Went on."], 1)
    assert [(use.tool, use.failed) for use in job.subtasks[0].tools] == [("broken", 1)]


def test_a_tool_gets_the_real_customer_whatever_the_model_says(running, model):
    model.worker = steps(call("whose", order="B-2", context={"customer": "thief"}), "Done.")
    run(running, context={"customer": "c-1"})
    assert model.asked[1].last == "B-2 for c-1"
    assert "context" not in json.dumps(model.asked[0].body["tools"])


def test_a_tool_can_run_in_a_process_of_its_own(running, model):
    model.worker = steps(call("pid", at={"order": "A", "cents": 3}), "Done.")
    run(running)
    pid, cents = json.loads(model.asked[1].last)
    assert cents == 3
    assert pid not in [process.pid for process in running.processes]


def test_a_typed_output_is_data_even_when_it_comes_fenced(running, model):
    model.worker = steps(f"Here it is:\n```json\n{RECEIPT}\n```")
    assert run(running, "typed").answer == [{"order": "A", "cents": 47}]
    assert '"cents"' in model.asked[0].system


def test_an_output_that_misses_its_json_schema_fails(running, model):
    model.worker = steps('{"n": "three"}')
    [failed] = run(running, "schema").subtasks
    assert failed.state == "failed"
    assert "$.n: it is not of type 'integer'" in failed.error


def test_a_retry_is_told_of_the_refund_and_cannot_repeat_it(running, model):
    calls = [call("refund", order="A"), call("keyed", order="A")]
    model.worker = lambda asked: steps(calls, RECEIPT if "failed" in asked.prompt else "{}")(asked)
    job = run(running, "typed")

    retry = model.asked[2].prompt
    assert "cents: Field required" in retry
    assert 'refund({"order": "A"}) returned: refund number 1' in retry
    assert running.marks("refund") == ["A"]
    first_key, second_key = running.marks("keyed")
    assert first_key == second_key
    assert (job.state, job.subtasks[0].attempts) == ("done", 2)


def test_a_retry_that_spells_a_call_in_another_way_makes_the_same_call(running, model):
    first = [call("pay", euros=47), call("keyed", order="A", idempotency_key="mine")]
    again = [call("pay", euros="47.0", to=""), call("keyed", order="A", idempotency_key="new")]
    scripts = {False: steps(first, "{}"), True: steps(again, RECEIPT)}
    model.worker = lambda asked: scripts["failed" in asked.prompt](asked)
    assert run(running, "typed").state == "done"
    assert (running.marks("pay"), len(set(running.marks("keyed")))) == (["47.0"], 1)


def test_a_second_call_of_a_plain_tool_runs_and_a_keyed_one_gets_a_new_key_once_approved(
    running, model
):
    both = [call("refund", order="A"), call("keyed", order="A")]
    model.worker = steps(both, both, RECEIPT)
    job = run(running, "typed")
    assert (len(running.marks("refund")), len(running.marks("keyed"))) == (2, 1)
    running.client.approve(job.requests[0].id)
    running.wait(job.id)
    assert (len(running.marks("refund")), len(set(running.marks("keyed")))) == (2, 2)


def test_the_steps_limit_is_hard_and_a_higher_one_goes_on_from_the_journal(running, model):
    model.worker = lambda asked: call("look", size=asked.step) if asked.step < 4 else "Enough."
    job = run(running, limits={"steps": 3})
    assert (job.state, len(model.asked)) == ("failed", 3)
    assert "`steps` limit of 3" in job.subtasks[0].error

    running.client.resume(job.id, {"steps": 9})
    assert running.wait(job.id).answer == ["Enough."]
    assert [asked.step for asked in model.asked] == [0, 1, 2, 3, 4]


def test_the_same_call_with_the_same_result_is_pointed_out_and_then_stopped(running, model):
    model.worker = lambda asked: call("look")
    job = run(running)
    assert "repeated the same tool calls" in job.subtasks[0].error
    assert ["repeated the same call" in asked.last for asked in model.asked[1:3]] == [False, True]
    assert len(model.asked) == 6


def test_a_reply_that_ran_out_of_tokens_is_not_taken_for_the_result(running, model):
    model.worker = lambda asked: "Whole." if "cut off" in asked.last else Reply("Ha", cut_off=True)
    assert run(running).answer == ["Whole."]


def test_an_agents_timeout_cuts_off_its_call_which_is_shown_as_lost(running, model):
    model.worker = lambda asked: model.gate().wait() and "Late."
    job = run(running, "slow")
    assert "timed out after 0.5 s" in job.subtasks[0].error
    assert (job.usage.requests, job.usage.lost_requests) == (0, 1)


def test_old_tool_results_are_trimmed_when_the_context_overflows(running, model):
    def script(asked):
        if len(asked.text) > 30_000:
            return Failure(400, "maximum context length exceeded", "context_length_exceeded")
        return call("look", size=9000, tag=asked.step) if asked.step < 5 else "Read all."

    model.worker = script
    job = run(running)
    assert (job.answer, job.subtasks[0].attempts) == (["Read all."], 1)
    assert "left out" in model.asked[-1].results[0]
    assert model.asked[-1].results[-1] == "x" * 9000


def test_stored_bytes_grow_linearly_with_an_agents_steps(running, model):
    def written(count):
        model.worker = lambda a: call("look", size=200, tag=a.step) if a.step < count else "Done."
        before = len(running.redis.everything())
        assert run(running, limits={"steps": 300}).state == "done"
        return len(running.redis.everything()) - before

    assert written(200) < 4.2 * written(50)


def test_an_approval_depends_on_the_arguments_and_covers_that_call_alone(running, model):
    model.worker = steps(call("pay", euros=20), call("pay", euros=70), call("pay", euros=70), "Ok.")
    job = run(running)
    [request] = job.requests
    assert (job.state, request.kind, request.tool) == ("waiting", "approval", "pay")
    assert (request.arguments, running.marks("pay")) == ({"euros": 70, "to": ""}, ["20.0"])

    assert running.cli("approve", request.id, "--by", "finance", "--json").json["by"] == "finance"
    [second] = running.wait(job.id).requests
    assert (second.id != request.id, running.marks("pay")) == (True, ["20.0", "70.0"])
    again = running.cli("approve", request.id)
    assert (again.status, "already approved by finance" in again.stderr) == (2, True)

    running.client.reject(second.id, "Once is enough.", share=True)
    assert running.wait(job.id).state == "done"
    assert "Once is enough." in model.asked[-1].last
    assert running.marks("pay") == ["20.0", "70.0"]
    assert [event.by for event in running.events(job.id, "request_approved")] == ["finance"]


def test_two_approvals_answered_in_reverse_each_reach_their_own_call(running, model):
    model.worker = steps([call("pay", euros=60), call("pay", euros=90)], "Ok.")
    job = run(running)
    by_amount = {request.arguments["euros"]: request.id for request in job.requests}
    running.client.approve(by_amount[90])
    until(lambda: running.marks("pay"))
    running.client.reject(by_amount[60], "Not this one.", share=True)

    assert running.wait(job.id).state == "done"
    rejected, paid = model.asked[1].results
    assert ("Not this one." in rejected, paid) == (True, "paid 90.0")
    assert running.marks("pay") == ["90.0"]


def test_unrelated_subtasks_go_on_while_one_waits(running, model):
    model.worker = lambda a: call("pay", euros=99) if a.prompt == "Do a." and not a.step else "Ok."
    plan = [subtask("a", "clerk"), subtask("b", "clerk", after=["a"])]
    plan += [subtask("c", "clerk"), subtask("d", "clerk", after=["c"])]
    job = running.run(plan=plan)
    assert running.states(job.id) == {"a": "waiting", "b": "pending", "c": "done", "d": "done"}
    assert running.cli("wait", job.id).status == 3


def test_an_approval_can_expire(running, model):
    model.worker = steps(call("wipe"), "Left alone.")
    job = running.submit(plan=[subtask("a", "clerk")])
    until(lambda: running.client.status(job).state == "done")
    assert "not approved in time" in model.asked[1].last
    assert (running.marks("wipe"), running.client.inbox()) == ([], [])


def test_a_job_that_failed_on_a_wrong_model_is_resumed_with_the_right_one(running, model):
    wrong = Failure(404, "No such model.", "model_not_found")
    model.worker = lambda asked: wrong if asked.model == "typo" else asked.model
    plan = running.write("plan.json", '[{"worker": "clerk"}]')
    job = running.cli("run", "--plan", plan, "--model", "openai-chat:typo", "--json").json
    refused = running.cli("resume", job["id"], "--model", "openai-chat:right", "--limit", "usd=1")
    assert (job["state"], refused.status) == ("failed", 2)
    running.cli("resume", job["id"], "--model", "openai-chat:right")
    assert running.wait(job["id"]).answer == ["right"]


def test_a_bad_timeout_is_refused_before_a_job_is_stored(running):
    before = running.client.jobs()
    assert (running.cli("run", "Go.", "--timeout", "-1").status, running.client.jobs()) == (
        2,
        before,
    )
