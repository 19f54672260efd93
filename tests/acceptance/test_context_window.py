"""No job fails because its history, or its dependencies' results, outgrew the model's window."""

import itertools
import json
import os
import re

import pytest

from harness.formats import Reply
from harness.model import Failure, call, delegate, finish, subtask
from harness.waiting import until

TEAM = """
name: long
models: {small: {name: openai-chat:scripted, WINDOW}}
supervisor: {model: small}
workers:
  agent: {model: small, tools: [tools.py:page, tools.py:save], tries: 1}
  source: {function: "tools.py:source"}
limits: {steps: 100}
"""
CODE = """
def page(number: int) -> str:
    return f"{number:05} " * 2000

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
    assert ("3-3-3" in first.prompt, second.last.count("3-") > 2900) == (False, True)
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
