from chordal_supervisor.decisions import Delegate
from chordal_supervisor.dispatch import slots_for
from harness.stored import history, settled


def slots(past, *plan):
    return slots_for(Delegate(past.checked_plan(list(plan))), past, "key")


def test_a_subtask_waits_only_for_those_of_its_own_round():
    b, c = slots(history(settled("a")), {"id": "b", "after": "a"}, {"after": ["a", "b"]})
    assert (b.number, b.unmet, b.dependents) == (2, 0, [3])
    assert (c.unmet, c.needs) == (1, [("a", 1), ("b", 2)])


def test_a_redo_keeps_its_originals_key_and_stands_in_for_it():
    redo, after = slots(history(settled("a", "failed")), {"redo": "a"}, {"after": "a"})
    assert (redo.key, redo.lineage, after.needs) == ("a", [1], [("a", 2)])
