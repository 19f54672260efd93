"""No job fails because its history, or its dependencies' results, outgrew the model's window."""

import itertools
import json
import os
import re

import pytest

from harness.model import Failure, call, delegate, finish, steps, subtask
from harness.providers.formats import Reply
from harness.waiting import until

TEAM = """
name: long
models: {small: {name: openai-chat:scripted, WINDOW}}
supervisor: {model: small}
workers:
  agent: {model: small, tools: [tools.py:page, tools.py:save, tools.py:huge], tries: 1}
  source: {function: "tools.py:source"}
limits: {steps: 100}
"""
CODE = """
def page(number: int) -> str:
    return f"{number:05} " * 2000

def huge() -> str:
    return "first " + "x" * 300_000 + " last"

def save(text: str) -> str:
    return f"Saved {mark('save')}."

def source(assignment):
    return f"{assignment.input}-" * 10_000
"""


def start(cluster, model, script, window=32_000, told=True):
    """The server counts four bytes to a token, and the output cap against the window."""
    refused = []

    def within(respond):
        def checked(asked):
            tokens = len(json.dumps([asked.body["messages"], asked.body["tools"]])) // 4
            if (
                tokens + (asked.body.get("max_completion_tokens") or asked.body["max_tokens"])
                > window
            ):
                refused.append(asked)
                return Failure(500, "The request exceeds the available context size.")
            said = respond(asked)
            return Reply(*([said] if isinstance(said, str) else ["", [said]]), input_tokens=tokens)

        return checked

    model.worker, model.supervisor = within(script), within(lambda asked: finish("", include=["a"]))
    cluster.team(TEAM.replace("WINDOW", f"context_window: {window}" if told else ""), CODE).start()
    return refused, within


def sixty_pages(asked):
    return call("page", number=asked.step) if asked.step < 60 else "Done."


def test_sixty_large_steps_fit_with_no_refusal_and_mostly_repeat_the_last_prompt(cluster, model):
    refused, _ = start(cluster, model, sixty_pages)
    assert (cluster.run(plan=[subtask("a", "agent")]).answer, refused) == ("Done.", [])
    sent = [json.dumps([each.body["tools"], each.body["messages"]]) for each in model.by_workers]
    repeated = sum(map(len, map(os.path.commonprefix, itertools.pairwise(sent))))
    print(f"Repeated: {repeated / sum(map(len, sent)):.0%}")
    assert repeated >= 0.6 * sum(map(len, sent))
    assert all(each.prompt == "Do a." and "left out" not in each.last for each in model.by_workers)


def test_an_unknown_window_is_learnt_from_a_refusal(cluster, model):
    refused, _ = start(cluster, model, sixty_pages, told=False)
    assert cluster.run(plan=[subtask("a", "agent")]).answer == "Done."
    assert 0 < len(refused) <= 2


@pytest.mark.parametrize("told", [True, False])
def test_the_default_output_cap_gives_way_to_a_small_window(cluster, model, told):
    start(cluster, model, lambda asked: "Done.", window=8192, told=told)
    assert cluster.run(plan=[subtask("a", "agent")]).answer == "Done."


def test_an_agents_own_old_arguments_are_cleared(cluster, model):
    def write(asked):
        return call("save", text=f"{asked.step:05} " * 2000) if asked.step < 20 else "Done."

    refused, _ = start(cluster, model, write)
    assert (cluster.run(plan=[subtask("a", "agent")]).answer, refused) == ("Done.", [])


def test_results_that_do_not_fit_are_cut_and_only_they_can_be_paged_through(cluster, model):
    def write(asked):
        number = int(re.search(r"result\(id=(\d+)", asked.prompt)[1])
        reads = [call("result", id=number, offset=70_000), call("result", id=number + 1)]
        return reads[asked.step] if asked.step < 2 else "Done."

    refused, _ = start(cluster, model, write)
    sources = [subtask(f"s{n}", "source", input=n) for n in range(8)]
    job = cluster.run(plan=[*sources, subtask("a", "agent", after=[s["id"] for s in sources])])
    assert (job.answer, refused) == ("Done.", [])
    first, second, third = model.by_workers
    assert all(f'Result of "s{n}":\n{n}-{n}-{n}-' in first.prompt for n in range(8))
    assert (first.prompt.count("left out"), second.last.count("3-") > 2900) == (8, True)
    assert "Nothing with the id" in third.last


def test_the_supervisors_own_history_is_trimmed_and_can_be_paged_through(cluster, model):
    def supervise(asked):
        if asked.step < 6:
            return delegate(subtask(f"s{asked.step}", "source", input=asked.step))
        if asked.step == 6:
            return call("result", id=int(re.search(r"result\(id=(\d+)", asked.text)[1]))
        return finish(str("0-0-0" in asked.last))

    refused, within = start(cluster, model, None)
    model.supervisor = within(supervise)
    assert (cluster.run().answer, refused) == ("True", [])


def test_one_huge_result_is_cut_as_it_arrives_and_earlier_steps_are_left_alone(cluster, model):
    script = steps(call("page", number=1), call("huge"), call("result", id=0), "Done.")
    refused, _ = start(cluster, model, script)
    assert (cluster.run(plan=[subtask("a", "agent")]).answer, refused) == ("Done.", [])
    small, huge = model.by_workers[2].results
    assert small == "00001 " * 2000
    assert re.fullmatch(r"first x+\n\[[\d,]+ characters left out: result.*]\nx+ last", huge)


def test_more_parallel_results_than_fit_as_excerpts_are_cleared(cluster, model):
    refused, _ = start(cluster, model, None, window=8192)
    many = Reply(calls=[call("page", number=n) for n in range(30)], input_tokens=400)
    model.worker = lambda asked: str(len(asked.text) // 4 + asked.cap) if asked.step else many
    assert int(cluster.run(plan=[subtask("a", "agent")]).answer) <= 8192 and not refused


def test_hundreds_of_small_steps_are_summarised_and_can_be_paged_through(cluster, model):
    def work(asked):
        if (count := len(model.by_workers)) <= 200:
            return call("save", text=f"Note {count}. " * 20)
        summary = re.search(r"those steps: result\(id=(\d+)", asked.prompt)
        return call("result", id=summary[1]) if count == 201 else model.by_workers[201].last

    refused, _ = start(cluster, model, work, window=12_000)
    job = cluster.run(plan=[subtask("a", "agent")], limits={"steps": 300})
    assert (job.answer[:22], refused) == ('save({"text": "Note 1.', [])
    assert re.match(
        r"Do a.\n\n\[Your first (\d+) steps .* save \(\1\)", model.by_workers[-1].prompt
    )


def test_claude_is_sent_no_thinking_block_that_a_trim_has_made_stale(cluster, model):
    def work(asked):
        calls = [call("page", number=asked.step)] if asked.step < 15 else []
        return Reply(
            "On.", calls, thinking=f"Step {asked.step}.", input_tokens=len(asked.text) // 4
        )

    model.worker = work
    team = TEAM.replace("WINDOW", "context_window: 32000, base_url: MODEL_URL")
    team = team.replace("openai-chat:scripted", "anthropic:claude-sonnet-5-5")
    cluster.team(team.replace("{model: small}", "{merge: collect}"), CODE).start()
    assert (cluster.run(plan=[subtask("a", "agent")]).answer, len(model.asked)) == (["On."], 16)
    assert ("Step 0." in model.asked[2].text, "Step 0." in model.asked[-1].text) == (True, False)


def test_a_resumed_attempt_sends_the_same_prompt(cluster, model):
    gate = model.gate()

    def work(asked):
        if asked.step == 12:
            return gate.wait() and "Done."
        return sixty_pages(asked)

    start(cluster, model, work)
    job = cluster.submit(plan=[subtask("a", "agent")])
    until(lambda: len(model.by_workers) == 13)
    cluster.processes[1].kill()
    gate.set()
    cluster.worker()
    assert cluster.wait(job).answer == "Done."
    assert model.by_workers[12].body == model.by_workers[13].body
    assert "characters left out" in model.by_workers[13].text
