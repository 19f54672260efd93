"""A call that raises, times out or is cut off may have paid. Nothing follows it blindly."""

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.teams import till
from harness.teams.till import states
from harness.waiting import until

TEAM, CODE, FILES = till.TEAM, till.CODE, till.FILES


@pytest.fixture(autouse=True)
def scripted(model):
    till.script(model)


def last(asked):
    return asked.last


@pytest.mark.parametrize("tool", ["post", "wire", "apart"])
def test_a_call_that_raised_after_paying_is_not_made_again_without_a_person(running, model, tool):
    model.worker = steps(call(tool, to="flaky"), call(tool, to="flaky"), last)
    job = running.run()
    [request] = job.requests
    [earlier] = request.earlier
    assert (request.kind, request.tool, earlier.state) == ("escalation", tool, "unknown")
    assert "The bank did not answer" in earlier.error
    assert ("`repeatable: true`" in request.text) == (tool != "wire")
    assert "may have taken effect" in model.by_workers[1].last
    assert (running.marks("paid"), job.effects) == (["flaky 5"], [earlier])
    shown = running.cli("inbox").stdout
    assert all(words in shown for words in ("did not answer", "# it happened", "# it did not"))


@pytest.mark.parametrize(
    ("verdict", "after", "paid", "told"),
    [
        ("answer", ["done"], 1, "It went through."),
        ("reject", ["failed"], 1, "The call failed."),
        ("approve", ["unknown", "done"], 2, "Receipt 2."),
    ],
)
def test_a_person_says_that_it_happened_or_did_not_or_runs_it_again(
    running, model, verdict, after, paid, told
):
    model.worker = steps(call("post", to="flaky"), call("post", to="flaky"), last)
    job = running.run()
    running.release("mended")
    text = ["It went through."] if verdict == "answer" else []
    getattr(running.client, verdict)(job.requests[0].id, *text)
    job = running.wait(job.id)
    assert (job.answer, states(job.effects), len(running.marks("paid"))) == (told, after, paid)


def test_a_call_that_a_person_says_did_not_happen_may_be_made_again(running, model):
    model.worker = steps(*[call("post", to="flaky")] * 3, last)
    job = running.run()
    running.release("mended")
    running.client.reject(job.requests[0].id)
    assert states(running.wait(job.id).effects) == ["failed", "done"]


def test_a_second_run_that_also_raises_needs_a_second_verdict(running, model):
    model.worker = steps(*[call("post", to="flaky")] * 3, last)
    job = running.run()
    running.client.approve(job.requests[0].id)
    [request] = running.wait(job.id).requests
    assert (states(request.earlier), len(running.marks("paid"))) == (["unknown"] * 2, 2)


def test_a_keyed_call_that_raised_is_sent_again_with_its_key(running, model):
    model.worker = steps(call("charge", to="flaky"), call("charge", euros="5", to="flaky"), last)
    job = running.run()
    assert (job.answer, states(job.effects)) == ("Known already.", ["done"])
    assert (len(running.marks("keys")), running.marks("paid")) == (2, ["flaky 5"])


@pytest.mark.parametrize("tool", ["charge", "wire"])
def test_a_declared_tool_that_raised_is_not_called_in_other_words_without_a_person(
    running, model, tool
):
    model.worker = steps(call(tool, to="flaky"), call(tool, to="Flaky"), last)
    job = running.run()
    [request] = job.requests
    assert (request.arguments["to"], request.earlier[0].arguments["to"]) == ("Flaky", "flaky")
    running.client.answer(request.id, "Receipt 1.")
    job = running.wait(job.id)
    assert job.answer.startswith("Not run. A person says that the earlier call did take effect.")
    assert (running.marks("paid"), states(job.effects)) == (["flaky 5"], ["done"])


def test_approving_another_call_does_not_free_the_one_that_is_unknown(running, model):
    model.worker = steps(*(call("wire", to=to) for to in ("flaky", "ann", "flaky")), last)
    job = running.run()
    running.client.approve(job.requests[0].id)
    assert running.wait(job.id).requests[0].arguments["to"] == "flaky"
    assert running.marks("paid") == ["flaky 5", "ann 5"]


def test_a_plain_tool_that_raised_may_be_called_with_other_arguments(running, model):
    model.worker = steps(call("post", to="flaky"), call("post", to="ann"), last)
    assert states(running.run().effects) == ["unknown", "done"]


@pytest.mark.parametrize("tool", ["post", "wire", "apart"])
@pytest.mark.parametrize("to", ["nobody", "retry"])
def test_a_tool_that_promises_that_nothing_happened_may_be_called_again(running, model, tool, to):
    model.worker = steps(call(tool, to=to), call(tool, to=to), "Gave up.")
    job = running.run()
    assert (job.state, states(job.effects)) == ("done", ["failed", "failed"])
    assert len(running.marks("refused")) == 2


def test_a_redo_does_not_repeat_what_an_earlier_try_left_unknown(running, model):
    again = delegate(subtask("b", "clerk", "post flaky", redo="a"))
    model.supervisor = steps(till.one_subtask, again)
    job = running.run("post flaky")
    assert (job.requests[0].subtask, running.marks("paid")) == ("b", ["flaky 5"])
    assert "post (1 unknown)" in model.by_supervisor[1].last
    assert "may have taken effect" in model.by_workers[-1].prompt


def test_the_team_command_says_how_to_mark_a_lookup(running):
    printed = running.cli("team").stdout
    assert "side effects: post, charge," in printed and "repeatable: true" in printed


def approved(cluster, model, to):
    model.supervisor = steps(finish())
    job = cluster.run(plan=[subtask("a", "book", input=to)])
    cluster.client.approve(job.requests[0].id)
    return job.id


def test_an_approved_function_that_times_out_runs_once_and_then_waits_for_a_person(running, model):
    job = running.wait(approved(running, model, "slow"))
    [request] = job.requests
    assert (request.kind, request.worker, running.marks("paid")) == (
        "escalation",
        "book",
        ["slow 5"],
    )
    assert "timed out" in request.earlier[0].error
    running.release("slow")
    running.client.answer(request.id, "Booked.")
    job = running.wait(job.id)
    assert (job.subtasks[0].output, states(job.effects)) == ("Booked.", ["done"])
    assert running.marks("paid") == ["slow 5"]


def test_an_approved_function_whose_process_is_killed_waits_for_a_person(cluster, model):
    cluster.write("office/team.yaml", FILES["office/team.yaml"])
    _, worker = cluster.team(TEAM.replace("timeout: 1", "timeout: 99"), CODE).start()
    job = approved(cluster, model, "slow")
    until(lambda: cluster.marks("paid"))
    worker.kill()
    cluster.release("slow")
    cluster.worker()
    [request] = cluster.wait(job).requests
    assert (request.kind, len(cluster.marks("paid"))) == ("escalation", 1)
    cluster.client.approve(request.id)
    assert (cluster.wait(job).subtasks[0].output, len(cluster.marks("paid"))) == ("Receipt 2.", 2)


@pytest.mark.parametrize("worker", ["once", "program"])
def test_a_worker_that_is_not_repeatable_is_not_retried_after_it_fails(running, model, worker):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask("a", worker, input="flaky")])
    running.client.reject(job.requests[0].id)
    job = running.wait(job.id)
    assert (job.subtasks[0].state, states(job.effects)) == ("failed", ["failed"])
    assert len(running.marks("paid")) == 1


def test_a_function_that_timed_out_is_retried_only_once_it_has_ended(running, model):
    model.supervisor = steps(finish())
    job = running.submit(plan=[subtask("a", "plain")])
    [failed] = until(lambda: running.events(job, "attempt_failed"))
    until(lambda: running.redis.client.time()[0] > failed.at.timestamp() + failed.retry_in + 1)
    assert running.marks("runs") == ["began"]
    running.release("overlap")
    assert running.wait(job).subtasks[0].state == "done"
    assert running.marks("runs") == ["began", "ended"] * 2


def test_a_function_that_never_ends_fails_and_is_not_run_beside_itself_in_a_redo(running, model):
    model.supervisor = steps(delegate(subtask("b", "plain", redo="a")), finish())
    job = running.run(plan=[subtask("a", "plain")])
    assert all("is still running" in each.error for each in job.subtasks)
    assert (len(job.subtasks), running.marks("runs")) == (2, ["began"])
    assert running.redis.client.keys("*overrun*")
    running.release("overlap")
    until(lambda: not running.redis.client.keys("*overrun*"))


def test_a_call_that_was_held_for_one_that_did_happen_is_not_run_when_it_is_sent_again(
    running, model
):
    model.worker = steps(*(call("charge", to=to) for to in ("flaky", "Flaky", "Flaky")), last)
    job = running.run()
    running.client.answer(job.requests[0].id, "It was paid.")
    job = running.wait(job.id)
    assert (job.state, states(job.effects), running.marks("paid")) == (
        "waiting",
        ["done"],
        ["flaky 5"],
    )


def test_a_job_that_is_done_names_an_effect_that_it_left_unknown(running):
    ran = running.cli("run", "post flaky")
    assert (ran.status, "Not known whether it was done: post." in ran.stderr) == (0, True)
