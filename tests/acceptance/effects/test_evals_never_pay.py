"""An eval replays a past job's results, and runs no effect unless it is live."""

import pytest
import yaml

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.teams import till

TEAM, CODE, FILES = till.TEAM, till.CODE, till.FILES
CONTEXT = {
    "customer": "c-1001",
    "api_token": "tok-4f9a2b7c",
    "passphrase": "sunshine",
    "card_pin": 990817,
    "headers": [["Authorization", "Bearer abcdefgh"]],
    "secrets": {"bank": "open sesame now"},
    "database": "postgres://shop:hunter2hunter2@db/shop",
}


@pytest.fixture(autouse=True)
def scripted(model):
    till.script(model)


def runs(result):
    return [(each.status, " ".join(each.failures)) for each in result.variants[0].cases]


def test_an_added_case_replays_what_the_job_got_and_holds_no_secret(running, model, tmp_path):
    calls = [call("look", to="tok-4f9a2b7c"), call("look", to="ann"), call("refund", to="ann")]
    calls += [call("post", to="nobody")]
    model.worker = steps(*calls, lambda asked: f"{asked.results[1]} {asked.results[2][-10:]}")
    plan = delegate(subtask("a", "clerk"), subtask("b", "once", input="bob", after=["a"]))
    model.supervisor = steps(plan, finish("", include=["*"]))
    job = running.run("Refund ann", context=CONTEXT)
    running.client.approve(job.requests[0].id, arguments={"euros": 4})
    assert running.wait(job.id).answer == "Looked 2 times. Receipt 1.\n\nReceipt 2."

    added = running.cli("eval", cases := tmp_path / "cases.yaml", "--add", job.id)
    assert "holds that customer's data" in added.stderr
    text = cases.read_text()
    assert "c-1001" in text
    for secret in ("4f9a2b7c", "sunshine", "990817", "abcdefgh", "sesame", "hunter2"):
        assert secret not in text

    result = running.client.eval(cases, repeat=2)
    assert runs(result) == [("passed", "")] * 2
    with pytest.raises(chordal.StateError, match="its effects were not real"):
        running.client.fork(result.variants[0].cases[0].job, redo=["a"])
    assert (len(running.marks("paid")), len(running.marks("refused"))) == (2, 1)
    running.client.eval(cases, live=True)
    assert len(running.marks("paid")) == 4


@pytest.mark.parametrize("expect", [{}, {"state": "failed"}, {"not_tools": ["post"]}])
def test_an_effect_with_nothing_to_replay_fails_its_case(running, model, tmp_path, expect):
    other = [{"tool": "post", "arguments": {"to": "bob"}, "result": "Paid."}]
    written = [
        {"name": "tool", "goal": "post ann", "replay": other},
        {"name": "worker", "plan": [subtask("a", "once", input="ann")]},
        {"name": "sub-team", "plan": [subtask("a", "office", "charge ann")]},
    ]
    (cases := tmp_path / "cases.yaml").write_text(
        yaml.dump([c | {"expect": expect} for c in written])
    )
    found = runs(running.client.eval(cases))
    assert [status for status, _ in found] == ["failed"] * 3
    assert all("--live" in said and "repeatable" in said for _, said in found)
    assert running.marks("paid") == []


def test_a_lookup_runs_in_any_eval_and_an_effect_in_a_live_one(running, tmp_path):
    (cases := tmp_path / "cases.yaml").write_text(
        "[{name: a, goal: look ann}, {name: b, goal: post ann}]"
    )
    assert running.cli("eval", cases, "--min-pass", "1").status == 1
    assert (len(running.marks("looked")), running.marks("paid")) == (1, [])
    assert running.cli("eval", cases, "--min-pass", "1", "--live").status == 0
    assert running.marks("paid") == ["ann 5"]
