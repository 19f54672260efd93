"""A slip in an id or a filter never finds more than was meant, and no list shows a secret."""

import pytest

import chordal
from harness.teams import shop

TEAM, CODE = shop.TEAM, shop.CODE


@pytest.fixture
def asked(running, model):
    shop.script(model)
    return running.run("Ask me", scope="ann")


def test_a_client_takes_only_whole_ids_and_names_no_other(running, asked, tmp_path):
    client, job, request = running.client, asked.id[:-1], asked.requests[0].id[:-1]
    by_job = ["status", "wait", "watch", "events", "pause", "resume", "cancel", "delete", "fork"]
    by_job += ["diff", "apply", "plan", "report", "memory_show", "memory_forget"]
    calls = [
        *(lambda name=name: getattr(client, name)(job) for name in by_job),
        lambda: list(client.stream(job)),
        lambda: list(client.stream(job, text=True)),
        lambda: client.tell(job, "Hurry."),
        lambda: client.export(job, tmp_path / "out"),
        lambda: client.inbox(job=job),
        lambda: client.submit("Say hi", follow=job, scope="ann"),
        lambda: client.eval_add(tmp_path / "cases.yaml", job),
        lambda: client.approve(request),
        lambda: client.reject(request),
        lambda: client.answer(request, "Red."),
    ]
    for call in calls:
        with pytest.raises(chordal.NotFoundError, match="Give the whole id") as raised:
            call()
        assert asked.id not in str(raised.value)
    assert client.status(asked.id).state == "waiting"


def test_the_command_line_still_takes_a_prefix(running, asked):
    assert running.cli("status", asked.id[:8], "--json").json["id"] == asked.id


def test_an_empty_filter_of_a_client_finds_nothing(running, asked):
    client = running.client
    assert [client.jobs(scope=""), client.jobs(thread=""), client.inbox(scope="")] == [[], [], []]
    with pytest.raises(chordal.NotFoundError):
        client.inbox(job="")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("/v1/jobs?scopes=ann", 'Did you mean \\"scope\\"?'),
        ("/v1/jobs?Scope=ann", "not a known parameter"),
        ("/v1/jobs?scope[]=ann", "not a known parameter"),
        ("/v1/jobs?scope=", "is empty"),
        ("/v1/jobs?scope", "is empty"),
        ("/v1/jobs?thread=", "is empty"),
        ("/v1/jobs?search=%20", "is empty"),
        ("/v1/jobs?scope=ann&scope=bob", "given twice"),
        ("/v1/requests?scopes=ann", "not a known parameter"),
        ("/v1/requests?scope=", "is empty"),
        ("/v1/requests?worker=a&worker=b", "given twice"),
        ("/v1/tokens?scope=ann", "takes none"),
        ("/v1/spending?scope=ann", "not a known parameter"),
        ("/jobs?scopes=ann", "not a known parameter"),
        ("/jobs?scope=ann&scope=", "given twice"),
        ("/inbox?scopes=ann", "not a known parameter"),
    ],
)
def test_an_unknown_empty_or_repeated_filter_gets_422(server, address, said):
    reply = server.http().get(address)
    assert (reply.status_code, said in reply.text) == (422, True)


def test_a_scope_in_the_address_starts_no_job_without_one(server):
    assert server.http().post("/v1/jobs?scope=ann", json={"goal": "Say hi"}).status_code == 422


def test_a_tokens_secrets_reach_its_jobs_and_no_list(server, running, model):
    shop.script(model)
    secret, http = "correct-horse-battery", server.http()
    context = {"customer": "c1", "crm_token": secret, "secrets": {"db": secret[::-1]}}
    body = {"name": "ada", "role": "user", "scope": "ada", "context": context}
    made = http.post("/v1/tokens", json=body)
    bearer = {"authorization": f"Bearer {made.json()['token']}"}
    job = http.post("/v1/jobs", json={"goal": "Say hi"}, headers=bearer).json()["id"]
    assert secret in running.redis.client.hget(f"chordal:shop:job:{job}", "setting").decode()

    listed = {each["name"]: each["context"] for each in http.get("/v1/tokens").json()}
    assert listed["ada"] == {
        "customer": "c1",
        "crm_token": "[hidden]",
        "secrets": {"db": "[hidden]"},
    }
    shown = [made.text, http.get("/cluster").text, running.cli("token", "list", "--json").stdout]
    shown += [repr(running.client.token_list()), http.delete("/v1/tokens/ada").text]
    assert [each for each in shown if secret in each or secret[::-1] in each] == []
