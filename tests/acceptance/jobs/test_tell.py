"""A message for a job that is under way."""

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: steered
workers:
  agent: {tools: [tools.py:wait]}
  plain: {function: "tools.py:plain"}
"""
CODE = """
def wait() -> str:
    mark("waiting")
    hold("tool")
    return "Waited."

def plain(assignment):
    return wait()
"""


def test_an_agent_reads_it_once_before_its_next_call_even_after_a_kill(cluster, model):
    gate = model.gate()
    model.worker = steps(call("wait"), lambda asked: gate.wait() and "Done.")
    model.supervisor = steps(finish())
    _, worker = cluster.team(TEAM, CODE).start()
    job = cluster.submit(plan=[subtask("a", "agent")])
    until(lambda: cluster.marks("waiting"))
    assert cluster.cli("tell", job, "Use euros.", "--subtask", "a").status == 0
    cluster.release("tool")
    until(lambda: len(model.asked) == 2)
    worker.kill()
    gate.set()
    cluster.worker()
    assert cluster.wait(job).state == "done"
    assert model.by_workers[-1].said[1:] == ["Waited.", "A person says: Use euros."]
    assert [each.subtask for each in cluster.events(job, "message_read")] == ["a"]
    assert "Use euros" not in model.by_supervisor[0].text


def test_a_retry_and_a_redo_know_what_the_agent_was_told(running, model):
    def work(asked):
        if len(model.by_workers) <= 4:
            return "" if asked.step else call("wait")
        return "Done."

    model.worker = work
    model.supervisor = steps(delegate(subtask("b", "agent", redo="a")), finish())
    job = running.submit(plan=[subtask("a", "agent")])
    until(lambda: running.marks("waiting"))
    running.client.tell(job, "Use euros.", subtask="a")
    running.release("tool")
    assert [each.attempts for each in running.wait(job).subtasks] == [2, 1]
    assert [each.prompt.count("Use euros.") for each in model.by_workers[4:]] == [1, 1]


def test_a_supervisor_that_is_writing_its_answer_reads_it_before_it_finishes(running, model):
    gate = model.gate()
    model.supervisor = steps(lambda asked: gate.wait() and finish("Old."), lambda a: finish(a.last))
    job = running.submit(plan=[subtask("a", "agent")])
    until(lambda: model.by_supervisor)
    running.client.tell(job, "In French.")
    gate.set()
    assert running.wait(job).answer == "A person says: In French."
    with pytest.raises(chordal.StateError, match="is done"):
        running.client.tell(job, "Too late.")


@pytest.mark.parametrize("worker", ["agent", "plain"])
def test_the_supervisor_gets_what_a_subtask_did_not(running, model, worker):
    gate = model.gate()
    model.worker, model.supervisor = lambda asked: gate.wait() and "Done.", lambda a: finish(a.last)
    job = running.submit(plan=[subtask("a", worker)])
    until(lambda: model.asked or running.marks("waiting"))
    running.client.tell(job, "Stop.", subtask="a")
    gate.set()
    running.release("tool")
    assert running.wait(job).answer.endswith('subtask "a", which did not get this: Stop.')


def test_a_message_that_nothing_can_read_is_refused(cluster):
    cluster.team(TEAM + "supervisor: {merge: collect}", CODE).start()
    job = cluster.submit(plan=[subtask("a", "plain")])
    until(lambda: cluster.marks("waiting"))
    for name in (None, "a"):
        with pytest.raises(chordal.StateError, match="Nothing could read"):
            cluster.client.tell(job, "Stop.", subtask=name)
    assert cluster.events(job, "message_sent") == []
