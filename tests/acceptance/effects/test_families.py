"""A job, its sub-teams, forks, follow-ups and thread share one record of effects."""

import itertools
import re
import uuid

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.teams import till
from harness.teams.till import goal_of, states
from harness.waiting import until

TEAM, CODE, FILES = till.TEAM, till.CODE, till.FILES


@pytest.fixture(autouse=True)
def scripted(model):
    till.script(model)


def twice(worker, *given, **more):
    """A supervisor that delegates the same work in two rounds, with no `redo`."""
    rounds = (delegate(subtask(name, worker, *given, **more)) for name in "ab")
    return steps(*rounds, finish())


@pytest.mark.parametrize("tool", ["charge", "wire"])
def test_a_second_delegation_waits_for_a_person_who_sees_the_first(running, model, tool):
    model.supervisor = twice("clerk", f"{tool} ann")
    job = running.run()
    [request] = job.requests
    [first] = request.earlier
    assert (first.subtask, first.state, first.arguments) == ("a", "done", {"to": "ann", "euros": 5})
    assert (request.kind, running.marks("paid")) == ("approval", ["ann 5"])
    assert f"{tool} (1 done)" in model.by_supervisor[1].last
    assert f'{tool}({{"to": "ann"}}) returned: Receipt 1.' in model.by_workers[-1].prompt

    running.client.approve(request.id)
    assert states(running.wait(job.id).effects) == ["done", "done"]
    assert running.marks("paid") == ["ann 5"] * 2


@pytest.mark.parametrize("tool", ["tip", "post"])
def test_a_tool_that_allows_duplicates_or_is_not_declared_is_called_again(running, model, tool):
    model.supervisor = twice("clerk", f"{tool} ann")
    assert (running.run().state, running.marks("paid")) == ("done", ["ann 5"] * 2)


def test_a_second_delegation_of_a_function_waits_however_it_is_worded(running, model):
    rounds = (delegate(subtask(name, "once", f"Pay, {name}.", input="ann")) for name in "ab")
    model.supervisor = steps(*rounds, finish())
    [request] = running.run().requests
    assert (request.earlier[0].worker, running.marks("paid")) == ("once", ["ann 5"])


def test_a_redo_of_a_function_gets_its_earlier_result_and_files(running, model, tmp_path):
    model.supervisor = steps(delegate(subtask("b", "once", input="ann", redo="a")), finish())
    job = running.run(plan=[subtask("a", "once", input="ann")], workspace=tmp_path)
    assert [(each.output, each.changed) for each in job.subtasks] == [
        ("Receipt 1.", ["receipt.txt"])
    ] * 2
    assert running.marks("paid") == ["ann 5"]


def test_a_fork_of_an_approved_function_asks_again_and_shows_its_first_run(running, model):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask("a", "book", input="ann")])
    running.client.approve(job.requests[0].id)
    made = running.wait(running.client.fork(running.wait(job.id).id, redo=["a"], note="Again.").id)
    assert (states(made.requests[0].earlier), made.effects) == (["done"], [])
    running.client.approve(made.requests[0].id)
    assert (running.wait(made.id).subtasks[0].output, len(running.marks("paid"))) == (
        "Receipt 2.",
        2,
    )


def test_a_function_is_not_replayed_once_what_it_builds_on_has_changed(running, model):
    model.supervisor = steps(finish())
    model.worker = lambda asked: "Fifty." if "Again" in asked.prompt else "Forty."
    plan = [subtask("sum", "writer"), subtask("pay", "once", input="ann", after=["sum"])]
    made = running.client.fork(running.run(plan=plan).id, redo=["sum"], note="Again.")
    [request] = running.wait(made.id).requests
    assert [each.arguments["results"]["sum"] for each in (*request.earlier, request)] == [
        "Forty.",
        "Fifty.",
    ]


def test_a_sub_team_and_a_follow_up_are_of_the_family(running, model):
    def supervise(asked):
        if goal_of(asked) == "Use the office." and not asked.step:
            return delegate(subtask("a", "office", "charge ann"))
        return till.one_subtask(asked)

    model.supervisor = supervise
    job = running.run("Use the office.")
    [effect] = job.effects
    assert (effect.job, running.client.status(effect.job).effects) == (
        job.subtasks[0].job,
        [effect],
    )
    assert running.run("charge ann", follow=job.id).requests[0].earlier == [effect]
    assert "Side effects of earlier work: charge (1 done)." in model.by_supervisor[-1].prompt
    assert running.run("charge ann").state == "done"


def test_two_calls_in_one_reply_are_one_payment(running, model):
    model.worker = steps([call("charge", to="ann"), call("charge", to="ann", euros=5)], "Paid.")
    assert (len(running.run().requests), running.marks("paid")) == (1, ["ann 5"])


def test_of_many_jobs_that_reach_one_call_at_the_same_moment_one_runs_it(running, model):
    first, gate = running.run("look around"), model.gate()
    model.worker = lambda asked: gate.wait() and till.one_call(asked)
    jobs = [running.submit("wire slow", follow=first.id) for _ in range(8)]
    until(lambda: model.in_flight == 8)
    gate.set()
    until(lambda: sum(bool(running.events(job, "subtask_parked")) for job in jobs) == 7)
    running.release("slow")
    assert sorted(running.wait(job).state for job in jobs) == ["done"] + ["waiting"] * 7
    assert running.marks("paid") == ["slow 5"]


def test_an_approval_does_not_cover_a_twin_that_it_never_showed(running, model):
    job = running.run(plan=[subtask(name, "clerk", "refund ann") for name in "ab"])
    for each in job.requests:
        running.client.approve(each.id)
    [request] = running.wait(job.id).requests
    assert (states(request.earlier), running.marks("paid")) == (["done"], ["ann 5"])


def test_one_of_two_twins_can_be_rejected_and_the_other_approved(running, model):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask(name, "clerk", "refund ann") for name in "ab"])
    running.client.reject(job.requests[0].id)
    running.client.approve(job.requests[1].id)
    assert states(running.wait(job.id).effects) == ["rejected", "done"]


@pytest.mark.parametrize(("verdict", "paid"), [("answer", 1), ("reject", 1), ("approve", 2)])
def test_one_answer_settles_a_payment_that_two_forks_share(running, model, verdict, paid):
    job = running.submit("post slow")
    until(lambda: running.marks("paid"))
    assert states(running.client.cancel(job).effects) == ["unknown"]
    running.release("slow")
    model.supervisor = lambda asked: finish()
    forks = [running.wait(running.client.fork(job).id) for _ in range(2)]
    getattr(running.client, verdict)(forks[0].requests[0].id, *["Paid."] * (verdict == "answer"))
    assert running.client.inbox() == []
    assert [running.wait(each.id).state for each in forks] == ["done"] * 2
    assert len(running.marks("paid")) == paid


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_turn_that_paid_and_stopped_says_so_and_the_next_is_told(running, server, model, ending):
    gate, user = model.gate(), server.http("user", scope=ending)

    def supervise(asked):
        if asked.step and ending == "cancelled":
            gate.wait()
        return finish("", success=False) if asked.step else till.one_subtask(asked)

    model.supervisor = supervise
    job = running.submit("charge Zzyzx", thread="chat", scope=ending)
    until(lambda: len(model.by_supervisor) == 2)
    if ending == "cancelled":
        assert "Already done: charge." in running.cli("cancel", job).stdout
    for command in ("wait", "status"):
        ran = running.cli(command, job)
        assert "Already done: charge." in ran.stdout + ran.stderr
    [effect] = user.get(f"/v1/jobs/{job}").json()["effects"]
    assert (effect["tool"], effect["state"], effect["arguments"]) == ("charge", "done", None)
    assert "Already done: charge." in user.get("/chat", params={"thread": "chat"}).text

    plan = delegate(subtask("w", "writer", "Hello there"), subtask("a", "clerk", "charge Zzyzx"))
    model.supervisor = steps(plan)
    model.worker = lambda asked: till.one_call(asked) if asked.tools else "Hello."
    again = running.run("Where is my money?", thread="chat", scope=ending)
    told = model.by_supervisor[-1].prompt
    assert "[Its side effects: charge (1 done).]" in told and "Receipt" not in told
    knows = {bool(each.tools): "returned: Receipt 1." in each.prompt for each in model.by_workers}
    assert knows == {True: True, False: False}
    assert (again.state, running.marks("paid")) == ("waiting", ["Zzyzx 5"])


def test_a_worker_is_told_a_bounded_part_of_earlier_rounds_and_none_of_its_own(running, model):
    wide = [subtask(f"s{n}", "clerk", f"post {n}{'x' * 900}") for n in range(50)]
    model.supervisor = steps(delegate(subtask("last", "clerk", "look again")), finish())
    job = running.run(plan=wide)
    *first_round, told, _ = (each.prompt for each in model.by_workers)
    assert not any("Receipt" in each for each in first_round)
    assert "Receipt" in told and "not shown" in told and len(told) < 15_000
    assert len(job.effects) == 50


def test_a_deleted_turn_leaves_digests_that_protect_its_thread_and_erase_leaves_nothing(running):
    given = {"thread": "chat", "scope": "gone"}
    before = set(running.redis.keys())
    running.client.delete(running.run("charge Quuxington", **given).id)
    assert b"Quuxington" not in running.redis.contents()
    [earlier] = running.run("charge Quuxington", **given).requests[0].earlier
    assert (earlier.state, earlier.arguments, len(running.marks("paid"))) == ("done", None, 1)
    assert running.run("charge Quuxington", thread="chat", scope="other").state == "done"
    for scope in ("gone", "other"):
        running.client.erase(scope)
    assert not [key for key in set(running.redis.keys()) - before if "effects" in str(key)]


def test_the_lists_that_a_lookup_reads_do_not_grow_with_a_thread(running, model):
    model.worker = steps([call("tip", to="ann"), call("post", to="ann")], "Paid.")
    model.supervisor = steps(delegate(subtask("a", "clerk")), finish())
    jobs = [running.submit(thread="long") for _ in range(45)]
    running.wait(jobs[-1])
    fields = next(
        found
        for key in running.redis.client.keys("*:effects:*")
        if (found := running.redis.client.hgetall(key)).get(b"count") == b"90"
    )
    lists = [v.split() for k, v in fields.items() if k.startswith((b"same:", b"line:", b"tool:"))]
    assert max(map(len, lists)) == 40
    assert [len(v.split()) for k, v in fields.items() if k.startswith(b"same:")] == [5, 5]


def waiting_refund(running, model, reply):
    """The first turn's refund waits. The second turn's supervisor gives `reply(request id)`."""

    def supervise(asked):
        if goal_of(asked).startswith("refund"):
            return till.one_subtask(asked)
        request = re.search(r"It is request (\w+)", asked.prompt)
        return finish(asked.last) if asked.step else reply(request and request[1])

    model.supervisor = supervise
    return running.run("refund ann", thread=str(uuid.uuid4()))


@pytest.mark.parametrize("with_answer", [False, True])
def test_the_supervisor_withdraws_a_refund_that_the_customer_no_longer_wants(
    running, model, with_answer
):
    def reply(request):
        withdraw = call("withdraw", request=request, reason="Not wanted.")
        return [withdraw, finish("It is withdrawn.")] if with_answer else withdraw

    model.worker = steps(*[call("refund", to="ann")] * 2, lambda asked: " ".join(asked.results))
    first = waiting_refund(running, model, reply)
    assert running.run("Never mind.", thread=first.thread).answer == "It is withdrawn."
    with pytest.raises(chordal.StateError, match="already withdrawn"):
        running.client.approve(first.requests[0].id)
    ended = running.wait(first.id)
    assert ended.answer.count("The call was withdrawn, and did not run.") == 2
    assert (running.marks("paid"), states(ended.effects)) == ([], ["rejected"])
    assert running.run("refund ann", thread=first.thread).requests[0].kind == "approval"


def test_a_supervisor_withdraws_nothing_of_another_thread_or_that_was_approved(running, model):
    other = running.run("refund bob", thread="elsewhere").requests[0].id
    first = waiting_refund(running, model, lambda _: call("withdraw", request=other, reason="No."))
    assert "No earlier turn" in running.run("Stop his.", thread=first.thread).answer
    assert "withdraw" not in model.by_supervisor[0].tools
    assert "withdraw" in model.by_supervisor[-1].tools

    def too_late(request):
        running.client.approve(request)
        return [call("withdraw", request=request, reason="No."), finish("Stopped.")]

    first = waiting_refund(running, model, too_late)
    assert running.run("Never mind.", thread=first.thread).answer != "Stopped."
    assert any("It is too late" in each.text for each in model.by_supervisor)
    assert other in [each.id for each in running.client.inbox()]


def test_an_operator_sees_what_the_customer_has_said_since(running, server, model):
    user = server.http("user", scope="ann")
    model.supervisor = lambda a: till.one_subtask(a) if "refund" in goal_of(a) else finish("Ok.")
    given = {"thread": "later", "scope": "ann"}
    running.run("Hello.", **given)
    first = running.run("refund ann", **given)
    running.run("Never mind.", **given)
    user.post(f"/v1/jobs/{first.id}/tell", json={"text": "It has come."}).raise_for_status()
    running.client.tell(first.id, "An operator's note.")
    assert running.client.inbox()[0].later_messages == ["Never mind.", "It has come."]
    assert "Never mind." in running.cli("inbox").stdout
    assert "Never mind." in server.http().get("/inbox").text


def test_one_persons_turns_in_the_chat_format_are_a_family(running, server, model):
    def say(http, *texts, **more):
        roles = itertools.cycle(["user", "assistant"])
        messages = [
            {"role": role, "content": text} for role, text in zip(roles, texts, strict=False)
        ]
        reply = http.post(
            "/v1/chat/completions", json={"messages": messages, "model": "till", **more}
        )
        return reply.json()["choices"][0]["message"]["content"]

    app = server.http()
    assert say(app, "charge ann", user="ann") == "Receipt 1."
    assert "approval" in say(app, "charge ann", "Receipt 1.", "charge ann please", user="ann")
    assert say(app, "charge ann", user="bob") == "Receipt 2."


def test_after_a_withdrawal_a_smaller_call_needs_a_person_who_sees_why(running, model):
    def supervise(asked):
        if goal_of(asked) == "Pay.":
            return till.one_subtask(asked)
        request = re.search(r"It is request (\w+)", asked.prompt)[1]
        return [call("withdraw", request=request, reason="No."), finish()]

    model.supervisor = supervise
    model.worker = steps(*(call("wire", to="ann", euros=euros) for euros in (150, 75)), "Paid.")
    first = running.run("Pay.", thread="smaller")
    running.run("Never mind.", thread="smaller")
    [request] = running.wait(first.id).requests
    assert (states(request.earlier), running.marks("paid")) == (["rejected"], [])
    assert (request.earlier_messages, request.later_messages) == (["Never mind."], [])
    assert "Never mind." in running.cli("inbox").stdout


def test_a_redo_in_other_words_of_a_function_with_no_input_is_put_to_a_person(running, model):
    model.supervisor = steps(delegate(subtask("b", "once", "Refund bob 900", redo="a")), finish())
    [request] = running.run(plan=[subtask("a", "once", "Refund ann 5")]).requests
    assert (request.earlier[0].arguments, len(running.marks("paid"))) == (
        {"instruction": "Refund ann 5"},
        1,
    )
