"""A model supervises: plans, reviews and finishes, across real supervisor and worker processes."""

import json

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.providers.formats import Call, Reply
from harness.waiting import until

TEAM = """
name: desk
supervisor: {instructions: Be thorough.}
workers:
  researcher: {description: Finds facts., instructions: You research.}
  analyst:
    description: Judges facts.
    tools: [tools.py:refund]
  echo: {description: Returns its input., function: tools.py:echo, tries: 1}
"""
CODE = """
def echo(assignment):
    mark("echo", assignment.key)
    if assignment.input == "raise":
        raise ValueError("no such shelf")
    return assignment.input

def refund(order: str) -> str:
    return "card 4242 refunded"
"""
ONE = delegate(subtask("a", "researcher"))


def test_a_job_of_two_rounds_runs_across_separate_processes(running, model):
    model.supervisor = steps(
        delegate(subtask("a", "researcher", "Find A."), subtask("b", "researcher", "Find B.")),
        delegate(subtask("c", "analyst", "Compare.", after=["a", "b"])),
        finish("A wins."),
    )
    job = running.run("Compare A and B.")

    assert (job.state, job.answer, job.rounds) == ("done", "A wins.", 2)
    assert [(s.id, s.round, s.state) for s in job.subtasks] == [
        ("a", 1, "done"),
        ("b", 1, "done"),
        ("c", 2, "done"),
    ]
    first, second, _ = model.by_supervisor
    assert sorted(first.tools) == ["ask", "assign", "delegate", "finish"]
    assert "Compare A and B." in first.prompt
    assert "researcher: Finds facts." in first.system
    assert "Be thorough." in first.system
    assert second.last.index("Result of: Find A.") < second.last.index("Result of: Find B.")
    assert "Result of: Find B." in model.by_workers[-1].prompt
    assert (job.usage.requests, job.usage.input_tokens, job.usage.output_tokens) == (6, 600, 120)
    assert {e.process[:6] for e in running.events(job.id, "subtask_started")} == {"worker"}


def test_the_same_worker_can_be_given_three_rounds_in_a_row(running, model):
    rounds = [delegate(subtask(name, "researcher", "Go on.")) for name in "abc"]
    model.supervisor = steps(*rounds, finish())
    job = running.run()
    assert (job.state, job.rounds, len(model.by_workers)) == ("done", 3, 3)


def test_finishing_before_any_subtask_is_sent_back(running, model):
    model.supervisor = steps(finish("I know this one."), ONE, finish("Checked."))
    assert running.run().answer == "Checked."
    assert "must delegate, ask, or give up" in model.by_supervisor[1].last


def test_the_supervisor_may_give_up_at_once(running, model):
    model.supervisor = steps(finish("Nobody here can fly.", success=False))
    job = running.run()
    assert job.state == "failed"
    assert "Nobody here can fly." in job.error


def test_a_workers_name_is_matched_loosely_and_an_unknown_one_is_sent_back(running, model):
    model.supervisor = steps(
        delegate(subtask("a", " Researcher")), delegate(subtask("b", "lawyer")), finish()
    )
    job = running.run()
    assert [(s.id, s.worker) for s in job.subtasks] == [("a", "researcher")]
    assert "researcher, analyst, echo" in model.by_supervisor[2].last


def test_a_reply_that_calls_no_tool_is_never_taken_for_the_answer(running, model):
    model.supervisor = steps(ONE, "I will hand this to the analyst.")
    job = running.run()
    assert (job.state, job.answer) == ("failed", None)
    assert "called no tool" in model.by_supervisor[2].last
    assert len(model.by_supervisor) == 4


PLAN = json.dumps({"subtasks": [subtask("a", "echo", input="a ``` b")]})


@pytest.mark.parametrize(
    "arguments",
    [
        f"```json\n{PLAN}\n```",
        json.dumps(PLAN),
        json.dumps({"subtasks": json.dumps(json.loads(PLAN)["subtasks"])}),
    ],
    ids=["fenced", "string in a string", "list in a string"],
)
def test_wrapped_arguments_are_read(running, model, arguments):
    model.supervisor = steps(Call("delegate", arguments), finish())
    assert [s.output for s in running.run().subtasks] == ["a ``` b"]


@pytest.mark.parametrize(
    "reply",
    [Call("delegate", PLAN[:-3]), Reply(calls=[Call("delegate", PLAN)], cut_off=True)],
    ids=["broken", "closed by the provider"],
)
def test_cut_off_arguments_are_sent_back_and_never_guessed(running, model, reply):
    model.supervisor = steps(reply, ONE, finish())
    assert [s.worker for s in running.run().subtasks] == ["researcher"]
    assert "cut off" in model.by_supervisor[1].last


def test_two_delegate_calls_make_one_plan_and_each_gets_a_reply(running, model):
    calls = [ONE, delegate(subtask("b", "analyst", after=["a"]))]
    model.supervisor = steps(calls, finish())
    job = running.run()
    assert (job.rounds, [s.id for s in job.subtasks]) == (1, ["a", "b"])
    messages = model.by_supervisor[1].body["messages"]
    assert [m["tool_call_id"] for m in messages if m["role"] == "tool"] == [c.id for c in calls]


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        ([subtask("a", "echo", after=["b"]), subtask("b", "echo", after=["a"])], "cycle"),
        ([subtask("a", "echo"), subtask("a", "echo")], "repeated id"),
        ([subtask("a", "echo", after=["ghost"])], '"ghost", which does not exist'),
        ([], "empty"),
    ],
)
def test_a_bad_plan_is_sent_back_and_three_fail_the_job(running, model, plan, reason):
    model.supervisor = steps(delegate(*plan))
    job = running.run()
    assert (job.state, job.subtasks, len(model.asked)) == ("failed", [], 3)
    assert reason in model.asked[1].last
    assert reason in job.error

    model.supervisor = lambda asked: finish() if "round has ended" in asked.last else ONE
    running.client.resume(job.id)
    assert running.wait(job.id).state == "done"


def test_an_included_output_reaches_the_user_whole_and_the_supervisor_as_an_excerpt(running, model):
    table = "\n".join(f"| {row} | {'é' * 2000} |" for row in range(50))
    model.supervisor = steps(
        delegate(subtask("t", "echo", input="$input/table")), finish("Here:", include=["t"])
    )
    job = running.run(input={"table": table})
    assert job.answer == f"Here:\n\n{table}"
    review = model.by_supervisor[1].last
    assert "characters left out" in review
    assert len(review) < 35_000


def test_a_wide_rounds_review_is_bounded_and_puts_failures_first(running, model):
    plan = [{"id": f"n{i}", "worker": "echo", "input": f"{i}:" + "x" * 3000} for i in range(300)]
    plan[-1]["input"] = "raise"
    model.supervisor = steps(finish("All:", include=["*"]))
    job = running.run(plan=plan)

    review = model.by_supervisor[0].last
    assert len(review) < 36_000
    assert review.index("no such shelf") < review.index("## n0 ")
    assert "299 done" in review
    assert job.answer.split("\n\n")[1:] == [each["input"] for each in plan[:-1]]


def test_a_worker_sees_its_dependencies_and_nothing_else(running, model):
    model.worker = lambda asked: "secret-of-a" if asked.prompt.startswith("Do a.") else "fine"
    plan = [
        subtask("a", "researcher"),
        subtask("b", "analyst", after=["a"]),
        subtask("c", "analyst"),
    ]
    model.supervisor = steps(delegate(*plan), finish())
    running.run("The hidden goal.", context={"customer": "c-77"})

    seen = {asked.prompt[3]: asked.text for asked in model.by_workers}
    assert "secret-of-a" in seen["b"]
    assert "secret-of-a" not in seen["c"]
    assert not any("hidden goal" in text for text in seen.values())
    assert not any("c-77" in asked.text for asked in model.asked)


def test_the_review_shows_criteria_and_which_tools_really_ran(running, model):
    honest = steps(call("refund", order="A-1"), "Refunded.")
    model.worker = lambda asked: honest(asked) if "real" in asked.prompt else "I issued the refund."
    plan = [subtask("liar", "analyst", criteria=["Money is back."]), subtask("real", "analyst")]
    model.supervisor = steps(delegate(*plan), finish())
    running.run()

    liar, real = model.by_supervisor[1].last.split("## ")[1:]
    assert "no tool ran" in liar
    assert "Money is back." in liar
    assert "refund (1 worked)" in real
    assert "4242" not in model.by_supervisor[1].text
    assert "A-1" not in model.by_supervisor[1].text


def test_a_redo_keeps_its_key_and_makes_what_depended_on_it_stale(running, model):
    first = [subtask("a", "echo", input=1), subtask("b", "researcher", after=["a"])]
    first += [subtask("c", "researcher", after=["b"]), subtask("d", "researcher")]
    model.supervisor = steps(
        delegate(*first),
        delegate(subtask("a2", "echo", input=2, redo="a", reason="One is too few.")),
        delegate(subtask("e", "analyst", after=["a"])),
        finish("", include=["a"]),
    )
    job = running.run()

    assert "redone: b, c." in model.by_supervisor[2].last
    assert 'Result of "a":\n2' in model.by_workers[-1].prompt
    assert job.answer == "2"
    assert len(running.marks("echo")) == 2
    assert len(set(running.marks("echo"))) == 1
    routed = {e.subtask: e for e in running.events(job.id, "subtask_routed")}
    assert (routed["a2"].reason, routed["a2"].redo) == ("One is too few.", "a")


def _redos(input):
    return [
        delegate(subtask(f"t{n}", "echo", input=input, **({"redo": f"t{n - 1}"} if n else {})))
        for n in range(4)
    ]


def test_after_two_failed_redos_a_person_is_asked_and_can_advise(running, model):
    model.supervisor = steps(*_redos("raise")[:3], finish("Left it."))
    job = running.run()

    [request] = job.requests
    assert (job.state, request.kind, len(model.by_supervisor)) == ("waiting", "escalation", 3)
    assert request.text.count("no such shelf") == 3
    running.client.answer(request.id, "Leave it be.")
    assert running.wait(job.id).answer == "Left it."
    assert "Leave it be." in model.by_supervisor[3].last


def test_a_third_redo_of_rejected_results_waits_for_a_person_who_can_stop_it(running, model):
    model.supervisor = steps(*_redos("not good"))
    job = running.run()
    assert (job.state, job.rounds) == ("waiting", 3)
    running.client.reject(job.requests[0].id, "Enough.", share=True)
    job = running.wait(job.id)
    assert (job.state, job.rounds) == ("failed", 3)
    assert "Enough." in job.error


def test_a_supervisor_that_never_finishes_is_stopped_by_rounds_and_can_go_on(running, model):
    model.supervisor = lambda asked: (
        delegate(subtask(f"r{asked.step}", "echo", input=asked.step))
        if asked.step < 3
        else finish()
    )
    job = running.run(limits={"rounds": 2})
    assert (job.state, [s.output for s in job.subtasks]) == ("failed", [0, 1])
    assert "--limit rounds=4" in job.error

    running.client.resume(job.id, {"rounds": 4})
    assert running.wait(job.id).rounds == 3
    assert [asked.step for asked in model.asked] == [0, 1, 2, 3]


def test_the_same_plan_coming_round_again_is_pointed_out_and_then_stopped(running, model):
    model.supervisor = lambda asked: delegate(subtask(f"r{asked.step}", "echo", "Again."))
    job = running.run()
    assert (job.state, job.rounds) == ("failed", 3)
    assert "same plan" in job.error
    assert ["same plan" in asked.last for asked in model.asked] == [False, False, True, True]


def test_a_plan_past_the_subtasks_limit_is_sent_back(running, model):
    model.supervisor = steps(ONE, delegate(*(subtask(n, "echo") for n in "xy")), finish())
    assert len(running.run(limits={"subtasks": 2}).subtasks) == 1
    assert "leaves room for 1" in model.by_supervisor[2].last


def test_a_question_parks_the_job_until_it_is_answered(running, model):
    model.supervisor = steps(call("ask", question="Which year?"), ONE, finish())
    job = running.run()
    [request] = running.client.inbox()
    assert (job.state, request.kind, request.text) == ("waiting", "question", "Which year?")

    assert running.cli("approve", request.id).status == 2
    assert running.cli("answer", request.id[:6], "2025").status == 0
    until(lambda: running.client.status(job.id).state == "done")
    assert "2025" in model.by_supervisor[1].last
    assert len(model.by_supervisor) == 3


def test_a_job_that_follows_another_knows_it_but_never_across_scopes(running, model):
    model.supervisor = steps(delegate(subtask("a", "echo", input="blue paint")), finish("Blue."))
    first = running.run("Pick a colour.", scope="ann")
    running.run("Why?", follow=first.id, scope="ann")
    assert all(part in model.asked[2].prompt for part in ("Pick a colour.", "blue paint", "Blue."))

    refused = running.cli("submit", "Why?", "--follow", first.id, "--scope", "other")
    assert refused.status == 2
    assert len(running.client.jobs(scope="ann")) == 2
    assert running.client.jobs(scope="other") == []
