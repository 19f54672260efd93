"""Jobs that make one conversation."""

import re

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: chat
workers:
  refunds: {tools: [{use: "tools.py:refund", approval: true}, Write]}
  writer: {tools: [Write, Read], sees_goal: true}
  book: {function: "tools.py:book", approval: true}
"""
CODE = """
def refund(order: str) -> str:
    return f"Refund {mark('refund')}."

def book(assignment):
    return mark("book")
"""


def goal_of(asked):
    return re.search(r"(?m)^Goal: (.*)", asked.prompt)[1]


def small_talk(asked):
    return finish(f"Re: {goal_of(asked)}")


def test_turns_sent_at_once_run_in_order_and_each_knows_the_earlier_ones(running, model):
    gate = model.gate()
    model.supervisor = lambda asked: gate.wait() and small_talk(asked)
    jobs = [running.submit(f"Hi {n}", thread="order") for n in range(4)]
    other = running.submit("Elsewhere", thread="order", scope="other")
    until(lambda: len(model.asked) == 2)
    running.client.cancel(jobs[1])
    gate.set()
    assert (running.wait(jobs[-1]).answer, running.wait(other).thread) == ("Re: Hi 3", "order")
    assert [goal for a in model.asked if (goal := goal_of(a)) != "Elsewhere"] == [
        "Hi 0",
        "Hi 2",
        "Hi 3",
    ]
    assert "User: Hi 2\nAnswer: Re: Hi 2" in model.asked[-1].prompt
    assert "Elsewhere" not in model.asked[-1].prompt
    assert [each["id"] for each in running.cli("jobs", "--thread", "order", "--json").json] == jobs[
        ::-1
    ]


def test_a_deleted_turn_is_gone_from_prompts_and_from_redis(running, model):
    model.supervisor = lambda asked: finish("Noted.")
    first = running.run("I live in Zzyzx.", thread="gone")
    running.run("And you?", thread="gone")
    assert "Zzyzx" in model.asked[-1].prompt
    running.client.delete(first.id)
    running.run("Where do I live?", thread="gone")
    assert "Zzyzx" not in model.asked[-1].text
    stored = running.redis.contents()
    assert b"And you?" in stored and b"Zzyzx" not in stored


def test_a_long_thread_has_its_recent_turns_whole_and_a_true_count_of_the_rest(running, model):
    model.supervisor = lambda asked: finish("Yes.")
    jobs = [running.submit(f"{n:03} " * 250, thread="long") for n in range(60)]
    running.wait(jobs[-1])
    last = model.asked[-1].prompt
    shown, unseen = last.count("User: "), int(re.search(r"(\d+) earlier turns not shown", last)[1])
    assert (shown + unseen, "058 " * 250 in last) == (59, True)
    assert len(model.asked[-1].text) < 1.2 * len(model.asked[19].text)


def test_a_long_turn_is_shown_with_a_true_count_of_what_was_cut(running, model):
    model.supervisor = lambda asked: finish("Yes.")
    for goal in ("word " * 10_000, "And?"):
        running.run(goal, thread="wordy")
    assert re.search(r"38,0\d\d of 50,0\d\d characters left out", model.asked[-1].prompt)


def test_a_refund_that_waits_holds_no_turn_up_and_is_not_asked_for_twice(running, model):
    model.worker = steps(call("refund", order="A"), lambda asked: asked.last)
    model.supervisor = steps(delegate(subtask("a", "refunds")), finish("", include="a"))
    first = running.run("Refund A", thread="refund")
    second = running.run("Any news?", thread="refund")
    assert "an approval about refund" in model.by_supervisor[-1].prompt
    assert (first.state, "still waits for a person" in second.answer) == ("waiting", True)
    running.client.approve(first.requests[0].id)
    running.wait(first.id)
    model.supervisor = small_talk
    running.run("Thanks", thread="refund")
    assert (
        "Answer: Refund 1." in model.asked[-1].prompt and "Do not ask" not in model.asked[-1].prompt
    )


def test_the_next_message_answers_a_question_once(running, model):
    model.supervisor = steps(call("ask", question="Which order?"), lambda asked: finish(asked.last))
    asking = running.run("Refund it", thread="asks")
    answered = [running.run("A-7", thread="asks", id="m2") for _ in range(2)]
    assert {(each.id, each.answer) for each in answered} == {(asking.id, "The answer is: A-7")}


def test_a_turn_has_the_files_of_the_earlier_ones_even_once_they_are_deleted(running, model):
    def work(asked):
        name = re.search(r"user's:\n(\w+)", asked.prompt)[1]
        return steps(call("Write", file_path=name, content=name), "Written.")(asked)

    model.worker, model.supervisor = work, steps(delegate(subtask("a", "writer")), finish())
    jobs = [running.submit(name, thread="files") for name in ("one", "two", "three")]
    running.wait(jobs[-1])
    assert "User: two" in model.by_workers[-1].prompt
    for each in jobs[:2]:
        running.client.delete(each)
    assert [each.path for each in running.client.diff(jobs[-1]).files] == ["one", "three", "two"]


def test_small_talk_needs_a_thread(running, model):
    model.supervisor = small_talk
    assert running.run("Hi").state == "failed"


def test_a_local_run_also_serves_the_turn_that_it_waits_for(cluster):
    team = "supervisor: {plan: tools.py:plan, merge: collect}\nworkers: {w: {function: tools.py:w}}"
    code = "def plan(job): return [{'input': job.goal}]\ndef w(given): mark('turn', given.input)"
    cluster.team(team, code).cli("submit", "One", "--thread", "t", CHORDAL_REDIS_URL=None)
    assert cluster.cli("run", "Two", "--thread", "t", CHORDAL_REDIS_URL=None).status == 0
    assert cluster.marks("turn") == ["One", "Two"]


def only_the_first_works(worker):
    work = steps(delegate(subtask("a", worker)), finish("", include="a"))
    return lambda asked: work(asked) if goal_of(asked) == "one" else finish("y" * 4100)


def files_of(running, job):
    return [each.path for each in running.client.diff(job.id).files]


def test_a_turn_that_never_began_loses_no_files(running, model):
    gate = model.gate()
    model.worker = steps(lambda _: gate.wait() and call("Write", file_path="f", content="1"), "ok")
    model.supervisor = only_the_first_works("writer")
    running.submit("one", thread="cancelled")
    running.client.cancel(running.submit("two", thread="cancelled"))
    gate.set()
    assert files_of(running, running.run("three", thread="cancelled")) == ["f"]


def test_later_turns_get_the_files_and_the_outcome_of_one_that_ended_late(running, model, tmp_path):
    write = call("Write", file_path="receipt", content="1")
    model.worker = steps(call("refund", order="A"), write, "Refund sent.")
    model.supervisor = only_the_first_works("refunds")
    first = running.run("one", thread="late", workspace=tmp_path)
    for _ in range(4):
        running.run("more", thread="late")
    running.client.approve(first.requests[0].id)
    running.wait(first.id)
    assert files_of(running, running.run("Paid?", thread="late")) == ["receipt"]
    assert "Answer: Refund sent." in model.asked[-1].prompt


def test_a_question_is_answered_even_if_a_message_was_queued_behind_it(running, model, tmp_path):
    gate = model.gate()
    asks = steps(lambda _: gate.wait() and call("ask", question="Which?"), lambda a: finish(a.last))
    model.supervisor = lambda asked: (asks if goal_of(asked) == "one" else small_talk)(asked)
    first, second = [running.submit(n, thread="q", workspace=tmp_path) for n in ("one", "two")]
    gate.set()
    running.wait(second)
    answered = running.run("This", input={"order": 7}, thread="q", workspace=tmp_path)
    assert answered.id == first and '"order"' in answered.answer


def test_a_whole_subtask_is_not_put_to_a_person_twice(running, model):
    def supervise(asked):
        return steps(delegate(subtask("a", "book", goal_of(asked), input=5)), finish())(asked)

    model.supervisor = supervise
    first, second = [running.run(goal, thread="whole") for goal in ("Book it", "Any news?")]
    assert (first.state, second.requests) == ("waiting", [])
    assert "still waits for a person" in second.subtasks[0].error


def test_a_refund_that_is_approved_while_the_next_turn_runs_is_not_asked_for_again(running, model):
    gate = model.gate()
    work = steps(delegate(subtask("a", "refunds")), finish("", include="a"))
    model.worker = steps(call("refund", order="A"), lambda asked: asked.last)
    model.supervisor = lambda asked: (goal_of(asked) == "one" or gate.wait()) and work(asked)
    first, second = running.run("one", thread="race"), running.submit("two", thread="race")
    running.client.approve(first.requests[0].id)
    running.wait(first.id)
    gate.set()
    assert "it was just approved" in running.wait(second).answer


def test_a_fork_of_a_turn_knows_the_turns_before_it_and_is_not_one_itself(running, model):
    model.supervisor = lambda asked: finish("Hi.")
    turns = [running.run(goal, thread="fork") for goal in ("I am Quux.", "Who am I?", "Zzyzx")]
    made = running.wait(running.client.fork(turns[1].id, note="In French.").id)
    assert (made.state, made.thread, len(running.client.jobs(thread="fork"))) == ("done", None, 3)
    assert "Quux" in model.asked[-1].text and "Zzyzx" not in model.asked[-1].text


def test_a_follow_up_keeps_what_it_inherited_and_its_id_once_the_jobs_before_are_deleted(
    running, model
):
    model.supervisor = steps(delegate(subtask("a", "writer")), small_talk)
    model.worker = lambda asked: "Written."
    first = running.run("Hi 1", limits={"rounds": 4})
    second = running.run("Hi 2", follow=first.id)
    running.client.delete(first.id)
    third = running.run("Hi 3", follow=second.id, id="third")
    told = re.findall(r"User: (.*)\n.*, done: (.*)\nAnswer: (.*)", model.asked[-1].prompt)
    assert told == [("Hi 1", "Written.", "Re: Hi 1"), ("Hi 2", "Written.", "Re: Hi 2")]
    assert third.limits.rounds == 4

    running.client.delete(second.id)
    assert running.client.submit("Hi 3", follow=second.id, id="third").id == third.id
    with pytest.raises(chordal.NotFoundError):
        running.client.submit("Hi 3", follow=second.id, id="fourth")
