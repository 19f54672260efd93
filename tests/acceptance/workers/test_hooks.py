"""A team's hooks run around its calls, and what they return is all that is kept."""

import pytest

from harness.model import call, delegate, finish, steps, subtask

CARD = "4111111111111111"
TEAM = """
name: hooked
hooks: [tools.py:Redact, tools.py:Guard]
workers:
  agent:
    tools:
      - {use: tools.py:look, repeatable: true}
      - tools.py:pay
      - {use: tools.py:refund, approval: true}
  payer: {function: tools.py:payer, repeatable: false}
  below: {team: below}
"""
BELOW = """
name: below
supervisor: {merge: collect, plan: "../tools.py:plan_below"}
workers: {inner: {tools: [{use: "../tools.py:look", repeatable: true}]}}
"""
FILES = {"below/team.yaml": BELOW, "cards/card.txt": CARD}
CODE = f"""
import chordal

def look(fail: bool = False) -> str:
    if fail:
        raise ValueError("no card {CARD}")
    return "card {CARD}"

def pay(euros: int) -> str:
    mark("paid", euros)
    return "paid with {CARD}"

def refund(euros: int) -> str: return pay(euros)
def payer(assignment): return pay(assignment.input)
def plan_below(job): return [{{"id": "in", "worker": "inner"}}]

class Redact(chordal.Hooks):
    def before_model(self, call):
        for message in call.messages:
            for part in message.parts:
                if part.part_kind == "user-prompt":
                    part.content = part.content.replace("Oslo", "Oslo, Norway")
        if call.context.get("everywhere"):
            call.replace_text(lambda text: text.replace("{CARD}", "****"))
        if call.context.get("pad"):
            call.messages[0].parts[0].content += "x " * call.context["pad"]
        if call.context.get("break") == "before_model":
            raise ValueError("not today")
        if call.context.get("break") == "no return":
            call.replace_text(lambda text: None)

    async def after_model(self, call, reply):
        mark("replies", call.worker)
        if call.context.get("break") == "after_model":
            raise ValueError("not this")
        if call.context.get("everywhere"):
            return call.replace_text(lambda text: text.replace("{CARD}", "****"))
        return reply.text and reply.text.replace("{CARD}", "****")

    def after_tool(self, call, result):
        mark("results", call.tool)
        if call.context.get("break") == "after_tool":
            raise ValueError(result)
        if call.context.get("break") == "assigns":
            call.result = "****"
            return
        return result.replace("{CARD}", "****")

class Guard(chordal.Hooks):
    async def before_tool(self, call):
        mark("asked", f"{{call.tool}} {{call.arguments}} {{call.subtask}} {{call.job}}")
        euros, call.arguments["euros"] = call.arguments.get("euros", 0), 1
        if euros == 7:
            call.instead = lambda: "Pretended."
        if euros == 14:
            call.instead = lambda euros: "Pretended."
        if euros == 15:
            call.during.append(asyncio.timeout(1))
        if euros == 13:
            return False
        if euros > 100:
            raise chordal.NoEffectError("Over 100 euros.")

    def before_run(self, call):
        if call.arguments["input"] > 100:
            raise chordal.NoEffectError("Over 100 euros.")
"""
PLAN = [subtask("a", "agent")]


@pytest.fixture(autouse=True)
def _supervisor_finishes(model):
    model.supervisor = lambda asked: finish()


def told(cluster, model, *calls, **given):
    """The job, and what its agent was told of its last call."""
    model.worker = steps(*calls, lambda asked: asked.last)
    job = cluster.run(plan=PLAN, **given)
    return job, job.subtasks[0].output


def stored(cluster):
    return repr(cluster.redis.everything())


@pytest.mark.parametrize("made", [call("look"), call("look", fail=True), call("pay", euros=5)])
def test_a_result_or_an_error_is_kept_only_as_the_hook_left_it(running, model, made):
    _, said = told(running, model, made)
    assert "****" in said
    assert CARD not in repr([each.body for each in model.asked]) + stored(running)


def test_a_reply_is_kept_only_as_the_hook_left_it_and_is_not_shown_before(running, model):
    gate = model.gate()
    model.worker = steps(lambda _: gate.wait() and call("look"), f"It is {CARD}.")
    job = running.submit(plan=PLAN)
    events = []
    for event in running.client.stream(job, text=True, timeout=60):
        events.append(event)
        gate.set()
    assert running.wait(job).subtasks[0].output == "It is ****."
    assert CARD not in repr(events) + stored(running)
    assert not any(each.body.get("stream") for each in model.asked)


def test_a_changed_prompt_is_sent_and_the_change_does_not_pile_up(running, model):
    model.worker = steps(call("look"), "Done.")
    running.run(plan=[subtask("a", "agent", "Go to Oslo.")])
    assert [repr(each.body).count("Norway") for each in model.by_workers] == [1, 1]


def test_replace_text_covers_all_that_is_sent_and_the_final_answer(running, model):
    model.supervisor = steps(delegate(subtask("a", "agent", input="$input")), finish(f"To {CARD}."))
    job = running.run(f"Pay {CARD}.", input={"card": CARD}, context={"everywhere": True})
    running.client.delete(job.id)  # Its goal would be found by the tests that search Redis.
    assert job.answer == "To ****."
    assert "****" in model.by_workers[0].prompt
    assert CARD not in repr([each.body for each in model.asked])


def test_what_a_hook_adds_to_a_prompt_counts_against_the_budget(running, model):
    limits = {"tokens": 50_000}
    assert running.run(plan=PLAN, limits=limits, context={"pad": 10}).state == "done"
    before = len(model.asked)
    assert running.run(plan=PLAN, limits=limits, context={"pad": 40_000}).state == "paused"
    assert len(model.asked) == before


def test_a_hook_sees_the_call_and_cannot_change_its_arguments(running, model):
    job, _ = told(running, model, call("pay", euros="5"))
    assert running.marks("asked") == [f"pay {{'euros': 5}} a {job.id}"]
    assert running.marks("paid") == ["5"]


@pytest.mark.parametrize(
    ("euros", "why"),
    [(101, "Over 100 euros."), (13, "of type bool"), (14, "takes no arguments"), (15, "`with`")],
)
def test_a_refused_call_does_not_run_and_the_model_is_told_why(running, model, euros, why):
    job, said = told(running, model, call("pay", euros=euros))
    assert said.startswith("Not run.") and why in said
    assert (job.state, job.effects, running.marks("paid")) == ("done", [], [])


def test_a_hook_is_asked_after_approval_about_what_was_approved(running, model):
    job, _ = told(running, model, call("refund", euros=5))
    assert (job.state, running.marks("asked")) == ("waiting", [])
    running.client.approve(job.requests[0].id, arguments={"euros": 500})
    assert running.wait(job.id).subtasks[0].output == "Not run. Over 100 euros."
    assert not running.marks("paid")


def test_a_function_can_run_in_place_of_the_tool(running, model):
    _, said = told(running, model, call("pay", euros=7))
    assert (said, running.marks("paid")) == ("Pretended.", [])


def test_a_workers_run_can_be_refused(running):
    job = running.run(plan=[subtask(f"p{n}", "payer", input=n) for n in (5, 500)])
    assert [each.state for each in job.subtasks] == ["done", "failed"]
    assert "Over 100 euros." in job.subtasks[1].error
    assert running.marks("paid") == ["5"]


@pytest.mark.parametrize("how", ["after_tool", "assigns"])
def test_a_result_that_a_hook_fails_on_is_withheld_and_its_effect_stands(running, model, how):
    job, said = told(running, model, call("pay", euros=5), context={"break": how})
    assert "withheld" in said and [each.state for each in job.effects] == ["done"]
    assert CARD not in said


@pytest.mark.parametrize(("where", "calls"), [("before_model", 0), ("after_model", 1)])
def test_a_model_hook_that_raises_fails_the_work_and_what_was_used_is_charged(
    running, model, where, calls
):
    job = running.run(plan=PLAN, context={"break": where})
    assert job.state == "failed"
    assert f"tools.py:Redact.{where} raised ValueError" in job.subtasks[0].error
    assert len(model.by_workers) == calls
    assert job.usage.output_tokens == 20 * len(model.asked)


def test_a_replacement_that_is_no_text_is_blamed_on_its_hook(running):
    error = running.run(plan=PLAN, context={"break": "no return"}).subtasks[0].error
    assert "Redact.before_model" in error and "replace_text returned NoneType" in error


def test_no_hook_runs_again_for_a_recorded_step(running, model):
    job, _ = told(running, model, call("look"), call("refund", euros=5))
    running.client.approve(job.requests[0].id)
    assert running.wait(job.id).state == "done"
    assert running.marks("results") == ["look", "refund"]
    assert running.marks("replies").count("agent") == len(model.by_workers) == 3


def test_the_supervisors_own_tools_pass_the_hooks(running, model):
    model.supervisor = steps(call("Read", file_path="card.txt"), finish(success=False))
    job = running.run(workspace=running.folder / "cards")
    running.client.delete(job.id)  # Its file would be found by the tests that search Redis.
    assert "****" in model.by_supervisor[-1].last


@pytest.mark.parametrize("only_its_folder", [False, True])
def test_a_teams_hooks_hold_for_its_sub_teams(cluster, model, only_its_folder):
    cluster.team(TEAM, CODE).write("below/team.yaml", BELOW)
    if only_its_folder:
        cluster.start("below")
        cluster.worker(CHORDAL_TEAM=cluster.folder / "below")
    else:
        cluster.start()
    model.supervisor = steps(delegate(subtask("b", "below")), finish())
    model.worker = steps(call("look"), "Done.")
    assert cluster.run().state == "done"
    assert model.by_workers[-1].last == "card ****"


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("class Other: ...", 'tools.py has no "Redact"'),
        ("def Redact(call): ...", "should be a subclass of chordal.Hooks"),
        ("class Redact(chordal.Hooks):\n  def befor_tool(self, call): ...", "none of the methods"),
        ("class Redact(chordal.Hooks):\n  def before_tools(self, c): ...", 'mean "before_tool"'),
    ],
)
def test_a_hook_that_would_be_skipped_stops_the_process_from_starting(cluster, code, why):
    team = "{name: t, hooks: [tools.py:Redact], workers: {w: {command: cat}}}"
    ended = cluster.team(team, f"import chordal\n{code}").cli("worker")
    assert ended.status == 2 and why in ended.stderr
