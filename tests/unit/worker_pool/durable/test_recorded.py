"""Which of a journal's steps hold when its code runs again."""

import pytest

from chordal_schemas.journal import Result, Started, Step
from chordal_worker_pool.durable.recorded import CANCELLED, UNFINISHED, RecordedSteps

ENDS = {
    "done": {"outcome": "worked"},
    "void": {"outcome": "failed"},
    "unsure": {"outcome": "failed", "unsure": True},
    "cancelled": {"outcome": "failed", "value": CANCELLED},
    "interrupted": {"outcome": "failed", "value": UNFINISHED},
}
DOES = {"pay": "tool", "look": "tool", "model": "model", "ask": "question"}


def step(number, name):
    return Step(attempt=1, number=number, does=DOES[name], name=name, scope="", digest=str(number))


def journal_of(steps):
    """Of "pay done, model": each step, and how it ended if it did. Only `pay` is an effect."""
    journal = []
    for number, (name, *end) in enumerate(map(str.split, steps.split(", ")), 1):
        journal += [step(number, name), *[Started(call=number)] * (name == "pay")]
        journal += [Result(call=number, text="", **ENDS[each]) for each in end]
    return journal


def fates(journal, attempt):
    recorded = RecordedSteps(journal, attempt)
    for found in (recorded.take(each) for each in journal if isinstance(each, Step)):
        is_free = found is None or not found.is_expected
        yield "free" if is_free else "replayed" if found.outcome else "again"


@pytest.mark.parametrize(
    ("steps", "after_a_crash", "in_a_retry"),
    [
        ("model done, look done", "replayed replayed", "free free"),
        (
            "model done, pay done, model done",
            "replayed replayed replayed",
            "replayed replayed free",
        ),
        ("model done, pay", "replayed again", "replayed again"),
        ("model done, pay unsure", "replayed replayed", "replayed again"),
        ("model done, pay void", "replayed replayed", "free free"),
        ("pay void, pay done", "replayed replayed", "replayed replayed"),
        ("look done, ask done, look", "replayed replayed free", "replayed replayed free"),
        ("pay done, model void", "replayed free", "replayed free"),
        ("model void, model done", "replayed replayed", "free free"),
        ("look cancelled", "free", "free"),
        ("look cancelled, ask", "replayed again", "replayed again"),
        ("pay interrupted, ask done", "free replayed", "free replayed"),
    ],
)
def test_a_step_is_replayed_or_must_be_taken_again_or_binds_nothing(
    steps, after_a_crash, in_a_retry
):
    journal = journal_of(steps)
    assert " ".join(fates(journal, attempt=1)) == after_a_crash
    assert " ".join(fates(journal, attempt=2)) == in_a_retry


def test_a_new_step_never_has_the_number_of_one_that_a_retry_has_dropped():
    recorded = RecordedSteps(journal_of("model done, look done"), attempt=2)
    assert recorded.add(step(0, "pay")).step.number == 3
