"""The chaos benchmark's checker finds a payment that was repeated, and only that."""

import importlib

import pytest

from harness.paths import ROOT


@pytest.fixture
def checker(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "chaos")
    return importlib.import_module("hostile_checker")


def bank(name, at, ending="returned", reason="late", key=None):
    """The lines of one call that paid."""
    line = {"name": name, "arguments": {"reason": reason}, "key": key or str(at)}
    events = enumerate(["called", "paid", ending])
    return [line | {"event": each, "at": at + step / 10} for step, each in events]


def effect(tool, state="done", reason="late"):
    return {"tool": tool, "arguments": {"reason": reason}, "state": state}


def verdict(tool, action, at, kind="approval", earlier=()):
    request = {"kind": kind, "tool": tool, "arguments": {"reason": "late"}, "earlier": earlier}
    return request, action, at


TWICE = bank("keyed", 1) + bank("keyed", 3)
KNOWINGLY = verdict("keyed", "approve", 2, earlier=[effect("keyed")])
ESCALATED = verdict("keyed", "approve", 2, "escalation")
RAISED = bank("keyed", 1, "failed", "other", key="k")


@pytest.mark.parametrize(
    ("lines", "verdicts", "is_broken"),
    [
        (TWICE, [], True),
        (TWICE, [verdict("keyed", "approve", 2)], True),
        (TWICE, [verdict("keyed", "answer", 2, "escalation")], True),
        (TWICE, [verdict("keyed", "approve", 4, "escalation")], True),
        (TWICE + bank("keyed", 5), [KNOWINGLY], True),
        (TWICE, [KNOWINGLY], False),
        (TWICE, [ESCALATED], False),
        (bank("keyed", 1, key="k") + bank("keyed", 3, key="k"), [], False),
    ],
)
def test_the_checker_wants_a_knowing_approval_for_each_repeat(checker, lines, verdicts, is_broken):
    verdicts = [checker.Verdict(*each) for each in verdicts]
    assert checker.repeats_without_a_person(lines, verdicts) == is_broken


@pytest.mark.parametrize(
    ("lines", "verdicts", "is_broken"),
    [
        (bank("plain", 1, "failed"), [], False),
        (bank("plain", 1, "failed") + bank("plain", 3), [], True),
        (bank("plain", 1, "failed") + bank("plain", 3, reason="other"), [], False),
        (RAISED + bank("keyed", 3), [verdict("keyed", "approve", 2)], True),
        (RAISED + bank("keyed", 3), [ESCALATED], False),
        (RAISED + bank("keyed", 2, reason="other", key="k") + bank("keyed", 3), [], False),
    ],
)
def test_the_checker_wants_a_person_after_an_unknown_outcome(checker, lines, verdicts, is_broken):
    verdicts = [checker.Verdict(*each) for each in verdicts]
    assert checker.follows_an_unknown(lines, verdicts) == is_broken


def test_the_checker_finds_a_rejected_call_that_ran(checker):
    rejected = checker.Verdict(*verdict("approved", "reject", 1))
    approved = checker.Verdict(*verdict("approved", "approve", 2))
    assert checker.ran_though_refused(bank("approved", 3), [rejected])
    assert not checker.ran_though_refused(bank("approved", 3), [rejected, approved])


@pytest.mark.parametrize(
    ("states", "is_broken"),
    [
        (["done", "done"], False),
        (["done", "unknown", "unknown", "rejected"], False),
        (["done", "failed"], True),
        (["done", "running"], True),
        (["done", "done", "done"], True),
    ],
)
def test_the_checker_holds_effects_against_payments(checker, states, is_broken):
    jobs = [{"effects": [effect("keyed", state)]} for state in states]
    assert checker.effects_disagree(TWICE, jobs) == is_broken
