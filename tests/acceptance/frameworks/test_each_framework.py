"""What Chordal promises holds for an unchanged agent of each framework."""

import json

import pytest

from chordal.testing import call, say
from harness.model import Failure, steps, subtask
from harness.providers.streams import Streamed
from harness.teams import desks

FILES, CODE = desks.FILES, desks.COMMON
CODE += """
import chordal


class Redact(chordal.Hooks):
    def before_model(self, call):
        if call.context.get("redact"):
            call.replace_text(lambda text: text.replace("4111", "****"))

    def after_tool(self, call, result):
        return result.replace("4111", "####")
"""
TEAM = """
name: shop
hooks: [tools.py:Redact]
models:
  desk: {name: "openai-chat:desk", usd_per_million_tokens: {input: 1000, output: 1000}}
  other: "openai-chat:other"
supervisor: {merge: collect}
workers:
"""
TEAM += desks.workers("desk", "typed", "responses", "claude", "falls_back")
TEAM += desks.workers("desk", more=", model: other").replace("-desk", "-moved")
TEAM += desks.workers("desk", more=", process: true").replace("-desk", "-alone")
LAST = lambda asked: f"So: {asked.last}"  # noqa: E731


@pytest.fixture(params=desks.SOURCES)
def run(request, running):
    def run(agent="desk", text="Help.", **more):
        if f"{request.param}-{agent}:" not in TEAM:
            return None
        return running.run(plan=[subtask("s", f"{request.param}-{agent}", text)], **more)

    run.framework = request.param
    return run


@pytest.mark.parametrize("agent", ["desk", "moved", "alone"])
def test_its_calls_are_counted_and_its_tools_get_the_context(run, running, model, agent):
    model.worker = steps(call("lookup", order="A-1"), call("refund", order="A-1", euros=5), LAST)
    job = run(agent, context={"customer": "Ada", "unused": 1})
    assert job.subtasks[0].output == "So: paid 5", job.error
    assert model.asked[0].prompt == "Help." and "You are the desk." in model.asked[0].system
    assert model.asked[1].last == "A-1 is Ada's"
    assert {each.model for each in model.asked} == {"other" if agent == "moved" else "desk"}
    assert (job.usage.requests, job.usage.input_tokens) == (3, 300)
    assert job.usage.usd == (0 if agent == "moved" else pytest.approx(0.36))
    assert [(e.tool, e.state) for e in job.effects] == [("lookup", "done"), ("refund", "done")]
    report = running.client.report(job.id)
    assert "Calls lookup" in report and "refund: worked" in report and "So: paid 5" in report


@pytest.mark.parametrize(
    "worker",
    [f"{name}-responses" for name in desks.SOURCES] + ["pydantic-claude", "langgraph-claude"],
)
def test_its_own_client_speaks_its_providers_format_and_is_capped(running, model, worker):
    script = steps(call("refund", order="A-1", euros=5), LAST)
    model.worker = lambda asked: Streamed(script(asked)) if asked.wants_stream else script(asked)
    job = running.run(plan=[subtask("s", worker)], limits={"usd": 100})
    assert job.subtasks[0].output == "So: paid 5", job.error
    assert model.asked[0].path.endswith("/messages" if "claude" in worker else "/responses")
    body = model.asked[0].body
    assert 0 < (body.get("max_tokens") or body["max_output_tokens"]) <= 32_000 and job.usage.usd > 0


def test_a_typed_output_is_the_subtasks_result(run, model):
    as_call = call("final_result", topic="refund")
    model.worker = lambda asked: as_call if asked.tools else say({"topic": "refund"})
    assert run("typed").subtasks[0].output == {"topic": "refund"}


@pytest.mark.parametrize("agent", ["desk", "alone"])
def test_its_own_approval_is_a_request_and_what_came_before_is_not_repeated(
    run, running, model, agent
):
    model.worker = steps(
        call("refund", order="A-1", euros=5), call("refund_all", order="A-1", euros=500), LAST
    )
    [request] = (job := run(agent)).requests
    assert (request.kind, request.tool) == ("approval", "refund_all")
    assert request.arguments == {"order": "A-1", "euros": 500}
    running.client.approve(request.id, arguments={"euros": 400})
    assert running.wait(job.id).subtasks[0].output.endswith("paid 400")
    assert running.marks("refunds") == ["A-1 5", "A-1 400"] and len(model.asked) == 3


def test_a_rejected_call_does_not_run_and_the_model_is_told(run, running, model):
    model.worker = steps(call("refund_all", order="A-1", euros=500), LAST)
    [request] = (job := run()).requests
    running.client.reject(request.id, "Too much.", share=True)
    output = running.wait(job.id).subtasks[0].output
    assert "rejected" in output and "Too much." in output and not running.marks("refunds")


def test_parallel_tool_calls_run_together(run, running, model):
    calls = [call("lookup", order="together"), call("lookup", order="B-2")]
    model.worker = steps(calls, lambda asked: "|".join(asked.results))
    assert run().subtasks[0].output == "together is nobody's|B-2 is nobody's"


def test_a_sub_agents_calls_are_counted_and_not_repeated(run, running, model):
    desk = steps(call("consult", input="Why?"), call("refund_all", order="A-1", euros=500), LAST)
    model.worker = lambda asked: "Because." if asked.model == "expert" else desk(asked)
    job = run()
    running.client.approve(job.requests[0].id)
    job = running.wait(job.id)
    assert [each.model for each in model.asked] == ["desk", "expert", "desk", "desk"]
    assert (model.asked[2].last, job.usage.requests, job.state) == ("Because.", 4, "done")


def test_no_call_is_sent_past_the_budget_and_none_is_repeated_after_it(run, running, model):
    model.worker = steps(call("refund", order="A-1", euros=5), LAST)
    paused = run(limits={"usd": 1})
    assert (paused.state, model.asked) == ("paused", [])
    running.client.resume(paused.id, limits={"usd": 100})
    assert running.wait(paused.id).state == "done" and len(model.asked) == 2
    assert {e.body.get("max_tokens") or e.body["max_completion_tokens"] for e in model.asked} == {
        8192
    }


def test_with_no_budget_its_client_keeps_its_own_defaults(run, model):
    run()
    assert not {"max_tokens", "max_completion_tokens"} & {
        k for k, v in model.asked[0].body.items() if v
    }


def test_a_reply_that_chordals_cap_has_cut_off_is_asked_for_again_with_more_room(run, model):
    from chordal.testing.messages import Reply

    cut = Reply("Half", cut_off=True, output_tokens=8192)
    model.worker = lambda asked: cut if len(model.asked) == 1 else "Whole"
    job = run(limits={"tokens": 10**6})
    assert (job.subtasks[0].output, job.usage.requests) == ("Whole", 2)
    assert "16384" in model.asked[1].text


def test_a_call_that_cannot_be_counted_is_refused_under_a_budget_only(run, model):
    model.worker = lambda asked: "Raw." if asked.model == "raw" else steps(call("raw"), LAST)(asked)
    job = run(limits={"tokens": 10**6})
    assert job.state == "failed" and "cannot count a request to 127.0.0.1/v1/chat" in job.error
    assert [each.model for each in model.asked] == ["desk"]
    assert run().subtasks[0].output == "So: Raw."


def test_its_sdk_never_retries_unseen(run, running, model):
    failures = [Failure(429, headers={"retry-after": "0"}), Failure(500)]
    model.worker = lambda asked: failures.pop() if failures else "Fine."
    job = run()
    assert job.subtasks[0].output == "Fine." and len(model.asked) == 3
    assert len(running.events(job.id, "model_call_failed")) == 2


@pytest.mark.parametrize("name", ["pydantic", "langgraph"])
def test_its_own_fallback_takes_over_from_a_model_that_fails(running, model, name):
    model.worker = lambda asked: Failure(402, "No credit.") if asked.model == "first" else "Fine."
    job = running.run(plan=[subtask("s", f"{name}-falls_back")])
    assert job.subtasks[0].output == "Fine.", job.error
    assert [each.model for each in model.asked] == ["first", "desk"]


def test_a_call_that_raised_is_not_made_again_without_a_person(run, running, model):
    model.worker = lambda asked: call("refund", order="silent", euros=5)
    job = run()
    assert [(each.kind, each.tool) for each in job.requests] == [("escalation", "refund")]
    assert running.marks("refunds") == ["silent 5"]


def test_wrong_arguments_are_no_effect_and_replay_as_they_were(run, running, model):
    model.worker = steps(
        call("refund", order="A-1", euros="lots"), call("refund_all", order="A-1", euros=500), LAST
    )
    job = run()
    running.client.approve(job.requests[0].id)
    job = running.wait(job.id)
    assert job.subtasks[0].output == "So: paid 500" and len(model.asked) == 3
    assert "unknown" not in {each.state for each in job.effects}


def test_the_teams_hooks_guard_its_prompts_and_its_tools_results(run, model):
    model.worker = steps(call("lookup", order="4111"), LAST)
    job = run(text="My card is 4111.", context={"redact": True})
    assert job.subtasks[0].output == "So: #### is nobody's"
    assert (
        model.asked[0].prompt == "My card is ****." and "You are the desk" in model.asked[1].system
    )
    assert "4111" not in json.dumps(model.asked[1].body["messages"][1:])


def test_a_secret_in_a_tools_result_reaches_no_model(run, model):
    model.worker = steps(call("lookup", order="A-1"), LAST)
    job = run(context={"customer": "tok-1234567890", "api_token": "tok-1234567890"})
    assert job.subtasks[0].output == "So: A-1 is [hidden]'s"


def test_it_stops_at_the_jobs_steps_limit_and_goes_on_with_a_higher_one(run, running, model):
    model.worker = lambda asked: (
        call("lookup", order=f"A-{asked.step}") if asked.step < 12 else "Done."
    )
    job = run(limits={"steps": 3})
    assert "`steps` limit of 3" in job.error and len(model.asked) == 3
    running.client.resume(job.id, limits={"steps": 20})
    assert running.wait(job.id).subtasks[0].output == "Done." and len(model.asked) == 13
