"""What was spent, and who decided what, outlives the jobs."""

import csv

import pytest

import chordal
from chordal import Usage
from harness.model import HangUp, call, steps, subtask
from harness.providers.formats import Reply
from harness.waiting import until

PRICED = "base_url: MODEL_URL/v1, usd_per_million_tokens: {input: 3.3, output: 17}"
TEAM = f"""
name: shop
models:
  big: {{name: big, {PRICED}}}
  small: {{name: "small one", {PRICED}}}
supervisor: {{merge: collect}}
workers:
  writer: {{model: big}}
  sub: {{team: sub}}
  asks: {{function: "tools.py:asks"}}
  refunds:
    model: small
    tools: [{{use: "tools.py:refund", approval: true}}]
  hasty:
    model: small
    tools: [{{use: "tools.py:refund", approval: true, approval_expires: 0.2}}]
"""
FILES = {
    "sub/team.yaml": "{name: sub, supervisor: {plan: tools.py:plan, merge: collect}, "
    "workers: {reader: {model: small}}}",
    "sub/tools.py": "def plan(brief):\n    return [{'instruction': 'Go.'}] * 2\n",
}
CODE = """
def refund(order: str, euros: float, currency: str = "EUR") -> str:
    return f"Refund {mark('refund')} was made."

def asks(assignment):
    return assignment.ask("Which order?")
"""
ORDER = 12345678901234567890


def total(rows):
    return pytest.approx(dict(sum((Usage(**row) for row in rows), Usage())), abs=1e-12)


def refund(cluster, model, scope, worker="refunds", order="A1"):
    model.worker = steps(call("refund", order=order, euros=80), "Done.")
    return cluster.run(plan=[subtask("a", worker)], scope=scope)


def test_the_ledger_agrees_with_the_jobs_after_crashes_and_once_they_are_gone(cluster, model):
    for name, text in FILES.items():
        cluster.write(name, text)
    _, worker = cluster.team(TEAM, CODE).start()
    gate = model.gate()

    def reply(asked):
        number = model.asked.index(asked)
        if number == 2:
            return HangUp()
        return (number % 3 or gate.wait()) and Reply("ok", input_tokens=50 + number)

    model.worker = reply
    plan = [subtask("a", "writer"), subtask("b", "writer"), subtask("c", "sub")]
    scopes = ["a", "a", "=b c\n", None]
    names = [cluster.submit(plan=plan, scope=scope) for scope in scopes]
    until(lambda: len(model.asked) >= 16 and model.in_flight >= 3)
    cluster.client.cancel(names[0])
    worker.kill()
    gate.set()
    cluster.worker()
    jobs = [cluster.wait(name) for name in names]
    jobs.append(cluster.wait(cluster.client.fork(names[1], redo=["a"]).id))
    assert sum(job.usage.lost_requests for job in jobs) >= 3
    for job in jobs:
        cluster.client.delete(job.id)

    rows = cluster.cli("usage", "--json").json
    assert [row["scope"] for row in rows] == [None, "=b c\n", "a"]
    for row in rows:
        assert total([row]) == dict(
            sum((e.usage for e in jobs if e.scope == row["scope"]), Usage())
        )
        for by in ("day", "worker,model"):
            assert (
                row["scope"] is None
                or total(cluster.client.usage(by, scope=row["scope"])) == total([row]).expected
            )
    whole = dict(sum((job.usage for job in jobs), Usage()))
    for by in ("day", "model", "scope,day", "scope,model,worker,day", ()):
        assert total(cluster.client.usage(by)) == whole
    lines = [(row["worker"], row["model"]) for row in cluster.client.usage("worker,model")]
    assert lines == [("sub.reader", "small one"), ("writer", "big")]
    assert dict(cluster.client.budget().spent) == pytest.approx(Usage(**whole).charged)

    assert cluster.cli("usage", "--output", "bill.csv").status == 0
    with (cluster.folder / "bill.csv").open(newline="") as file:
        saved = list(csv.DictReader(file))
    assert [row["scope"] for row in saved] == ["", "'=b c\n", "a"]
    assert [int(row["input_tokens"]) for row in saved] == [row["input_tokens"] for row in rows]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["usage", "--by", "scopes"], 'Did you mean "scope"?'),
        (["usage", "--since", "01/02/2027"], "no day or month"),
        (["usage", "--until", "2027-02-30"], "no day or month"),
        (["usage", "--since", "2027-02", "--until", "2027-01"], "is after"),
        (["usage", "--output", "bill.pdf"], ".csv"),
        (["audit", "--action", "approve"], 'Did you mean "approved"?'),
    ],
)
def test_a_mistake_in_a_question_is_named(running, words, said):
    refused = running.cli(*words)
    assert (refused.status, said in refused.stderr) == (2, True), refused.stderr


def test_each_verdict_is_kept_with_the_arguments_that_ran(running, model):
    client = running.client
    corrected = refund(running, model, "verdicts")
    client.approve(corrected.requests[0].id, by="finance-1", arguments={"euros": 40})
    running.wait(corrected.id)
    rejected = refund(running, model, "verdicts", order=str(ORDER))
    client.reject(rejected.requests[0].id, "Too late.", by="finance-2")
    running.wait(rejected.id)
    expired = refund(running, model, "verdicts", "hasty")
    until(lambda: client.status(expired.id).ended)
    asked = running.run(plan=[subtask("a", "asks")], scope="verdicts")
    client.answer(asked.requests[0].id, "My address is private.", by="customer")
    for job in (corrected, rejected, expired, running.wait(asked.id)):
        client.delete(job.id, by="staff")

    rows = running.cli("audit", "--scope", "verdicts", "--json").json
    assert [(row["action"], row["by"], row["job"]) for row in rows] == [
        ("approved", "finance-1", corrected.id),
        ("rejected", "finance-2", rejected.id),
        ("expired", None, expired.id),
        ("answered", "customer", asked.id),
        *(("job_deleted", "staff", job.id) for job in (corrected, rejected, expired, asked)),
    ]
    shown = {"order": "A1", "euros": 80, "currency": "EUR"}
    assert (rows[0]["arguments"], rows[0]["original_arguments"]) == (shown | {"euros": 40}, shown)
    assert (rows[0]["request"], rows[0]["tool"]) == (corrected.requests[0].id, "refund")
    assert [bool(row["ran_at"]) for row in rows[:3]] == [True, False, False]
    assert (rows[1]["arguments"]["order"], rows[1]["reason"]) == (str(ORDER), "Too late.")
    assert b"is private" not in running.redis.contents()
    assert client.audit(scope="verdicts", until="2020-01") == client.audit(since="2099-01") == []


def test_tokens_and_budget_changes_are_kept_under_the_name_of_who_made_them(running, server):
    http = server.http()
    for name, expires in (("brief", "0.1s"), ("revoked", None)):
        new = {"name": name, "role": "user", "scope": "changes", "expires": expires}
        secret = http.post("/v1/tokens", json=new).json()["token"]
    until(lambda: running.client.audit(scope="changes", action="token_expired"))
    http.post("/v1/budget", json={"scope": "changes", "set": {"usd": 7}})
    http.delete("/v1/tokens/revoked")

    rows, page = [], {"next": None}
    while page["next"] or not rows:
        query = {"scope": "changes", "limit": 2} | ({"cursor": page["next"]} if rows else {})
        rows += (page := http.get("/v1/audit", params=query).json())["items"]
    by = http.token.name
    assert sorted((e["action"], e["by"], e["budget"] or e["token"]["name"]) for e in rows) == [
        ("budget_set", by, {"usd": 7}),
        ("token_created", by, "brief"),
        ("token_created", by, "revoked"),
        ("token_expired", None, "brief"),
        ("token_revoked", by, "revoked"),
    ]
    assert secret not in str(rows)
    viewer = server.http("viewer", scope="changes")
    seen = viewer.get("/v1/audit").json()["items"]
    assert {(each["scope"], each["token"]) for each in seen} == {("changes", None)}
    assert {viewer.get(f"/v1/{e}?scope=x").status_code for e in ("audit", "usage")} == {404}


def test_a_long_log_is_read_whole_and_in_order(running):
    for usd in range(1100):
        running.client.budget(f"long-{usd % 2}", set={"tokens": usd})
    for scope, wanted in ((None, range(1100)), ("long-1", range(1, 1100, 2))):
        found = running.client.audit(scope=scope, action="budget_set")
        assert [e.budget["tokens"] for e in found if e.scope.startswith("long-")] == [*wanted]


def test_erase_removes_a_scopes_name_and_text_and_keeps_the_sums(running, server, model):
    client, name = running.client, "zelda@example.com"
    job = refund(running, model, name, order="lamp for Zelda")
    client.approve(job.requests[0].id, by="finance-1")
    used = running.wait(job.id).usage
    client.reject(refund(running, model, name).requests[0].id, "Zelda had one.", by="finance-1")
    token = client.token_create("zelda-phone", "user", scope=name).token
    asked = running.run(plan=[subtask("a", "asks")], scope=name).requests[0]
    reply = server.http(None).post(
        f"/v1/requests/{asked.id}/answer",
        json={"text": "Zelda's"},
        headers={"authorization": f"Bearer {token}"},
    )
    assert reply.status_code == 200
    client.budget(name, set={"usd": 3})
    until(lambda: all(each.ended for each in client.jobs(scope=name)))
    before, whole = client.usage(scope=name), client.usage(())

    alias = client.erase(name).alias
    assert b"zelda" not in (running.redis.contents() + str(running.redis.keys()).encode()).lower()
    assert client.usage(scope=name) == client.audit(scope=name) == []
    assert (client.usage(scope=alias), client.usage(())) == ([before[0] | {"scope": alias}], whole)
    assert before[0]["requests"] == 2 * used.requests
    kept = [(each.action, each.by, each.arguments) for each in client.audit(scope=alias)]
    assert kept[:2] == [("approved", "finance-1", None), ("rejected", "finance-1", None)]
    assert (kept[3], kept[-1][0]) == (("answered", None, None), "scope_erased")
    assert (client.erase(name).alias, client.erase(alias).alias) == (None, alias)


def test_retention_is_a_deletion_too(cluster):
    cluster.team(
        "{name: t, retention_days: 0.000001, supervisor: {merge: collect}, workers: {w: {}}}"
    )
    cluster.start()
    job = cluster.submit(plan=[{"instruction": "Go."}], scope="a")
    [entry] = until(cluster.client.audit)
    assert (entry.action, entry.by, entry.job, entry.scope) == (
        "job_deleted",
        "retention",
        job,
        "a",
    )
    assert cluster.client.usage()[0]["requests"] == 1


def test_with_no_team_named_no_other_teams_budget_is_set_and_no_figures_are_mixed(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with chordal.Client(redis=cluster.url) as client:
        cluster.team("{name: one, workers: {w: {}}}").submit()
        with pytest.raises(chordal.InputError, match='and not "one"'):
            client.budget(set={"tokens": 5})
        cluster.team("{name: two, workers: {w: {}}}").submit()
        with pytest.raises(chordal.InputError, match="one, two"):
            client.usage()
