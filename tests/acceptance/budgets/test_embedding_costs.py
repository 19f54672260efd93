"""A call to an embedding model is reserved, paced and counted like any other model call."""

import time

import pytest

import chordal
from harness.model import Failure, call, delegate, finish, steps, subtask
from harness.providers.embeddings import Embeddings
from harness.waiting import until

# A word costs a cent to embed, and the chat model is free.
TEAM = """
name: library
models:
  free: {name: free, base_url: MODEL_URL/v1, usd_per_million_tokens: {input: 0, output: 0}}
  vectors:
    name: openai:vectors
    base_url: ${EMBEDDINGS_URL}
    usd_per_million_tokens: {input: 10000, output: 0}
    requests_per_minute: 600
    retry_seconds: 1
search: {embeddings: vectors}
supervisor: {model: free}
workers:
  finder: {model: free, tools: [Search, "tools.py:pay"]}
"""
CODE = """
def pay() -> str:
    mark("began")
    hold("pay")
    return f"payment {mark('pay')}"
"""
VARIABLES = {}
SEARCH = call("Search", query="a puppy")
FIND = [subtask("a", "finder")]


@pytest.fixture(scope="module", autouse=True)
def embedding_server(tmp_path_factory):
    server = Embeddings()
    VARIABLES["EMBEDDINGS_URL"] = server.url
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMBEDDINGS_URL", server.url)
        patch.setenv("CHORDAL_HOME", str(tmp_path_factory.mktemp("home")))
        yield server
    server.close()


@pytest.fixture
def embeddings(embedding_server, running, model):
    embedding_server.reset()
    running.client.index(running.write("pets.md", "One dog barks."))
    embedding_server.reset()
    model.supervisor, model.worker = steps(finish()), steps(SEARCH, "Found.")
    return embedding_server


def spent_in_all(cluster):
    totals = cluster.redis.client.hgetall("chordal:library:totals")
    return sum(int(totals.get(name, 0)) for name in (b"nano", b"lost_nano")) / 1e9


def test_the_planners_and_the_agents_queries_are_in_the_jobs_usage(running, model, embeddings):
    model.supervisor = steps(delegate(*FIND), finish())
    job = running.run("Find the old hound")
    assert embeddings.texts == ["Find the old hound", "a puppy"]
    assert (job.usage.usd, job.subtasks[0].usage.usd) == pytest.approx((0.06, 0.02))
    assert job.usage.requests == len(model.asked) + 2


def test_the_planners_query_waits_for_a_higher_limit(running, model, embeddings):
    model.supervisor, model.worker = steps(delegate(*FIND), finish()), steps("Found.")
    job = running.run("Find the hound", limits={"usd": 0.01})
    assert (job.state, embeddings.texts) == ("paused", [])
    running.client.resume(job.id, job.remedy.limits)
    assert (running.wait(job.id).state, embeddings.texts) == ("done", ["Find the hound"])


def test_many_searches_keep_to_the_budget_and_the_rate_limit(running, model, embeddings):
    model.worker = steps([SEARCH, call("Search", query="a hound")], lambda asked: asked.last)
    began = time.monotonic()
    job = running.run("", plan=[subtask(f"s{n}", "finder") for n in range(6)], limits={"usd": 0.3})
    # Each reserves 23 tokens, and uses 2.
    assert (job.state, len(embeddings.texts)) == ("paused", 4)

    running.client.resume(job.id, {"usd": 10})
    job = running.wait(job.id)
    assert (job.state, job.usage.usd) == ("done", pytest.approx(0.24))
    assert all("One dog barks." in each.output for each in job.subtasks)
    assert time.monotonic() - began > 1


def test_a_search_that_must_wait_cuts_off_no_call_beside_it(running, model, embeddings):
    model.worker = steps([call("pay"), SEARCH], "Found.")
    job = running.submit("", plan=FIND, limits={"usd": 0.01})
    until(lambda: running.marks("began"))
    running.release("pay")
    paused = running.wait(job)
    assert (paused.state, [each.state for each in paused.effects]) == ("paused", ["done"])
    running.client.resume(job, {"usd": 1})
    assert (running.wait(job).state, len(running.marks("pay"))) == ("done", 1)


@pytest.mark.parametrize(("status", "lost"), [(504, 2), (429, 0)])
def test_a_failing_model_leaves_search_by_keyword_and_its_lost_calls_are_charged(
    running, model, embeddings, status, lost
):
    embeddings.script = lambda texts: Failure(status)
    job = running.run("", plan=FIND)
    assert "only words were matched" in model.by_workers[-1].last
    assert (job.usage.lost_requests, job.usage.lost_usd) == (lost, pytest.approx(lost * 0.23))
    running.redis.client.delete(*running.redis.client.keys("chordal::model:*"))


def test_a_provider_that_reports_no_usage_is_charged_the_worst_case(running, embeddings):
    embeddings.reports_usage = False
    assert running.run("", plan=FIND).usage.usd == pytest.approx(0.23)


def test_index_and_search_say_what_they_cost_and_count_in_the_teams_totals(running, embeddings):
    before = spent_in_all(running)
    # The first word finds the model's dimensions, and the second is the file's name.
    indexed = running.cli("index", running.write("cars.md", "One red car."))
    assert "Embedding took 5 tokens, and cost $0.0500." in indexed.stdout
    assert "2 tokens, and cost $0.0200" in running.cli("search", "an automobile").stderr
    assert running.client.search("car").spent.usd == pytest.approx(0.01)
    assert spent_in_all(running) - before == pytest.approx(0.08)


def test_a_usd_limit_is_refused_if_the_embedding_model_has_no_price(cluster):
    cluster.team(TEAM.replace("usd_per_million_tokens: {input: 10000, output: 0}", ""), CODE)
    refused = cluster.cli("submit", "Go.", "--limit", "usd=1")
    assert (refused.status, "price of openai:vectors" in refused.stderr) == (2, True)


def test_indexing_is_held_by_its_scopes_budget_and_is_in_the_ledger(running, embeddings):
    client, file = running.client, running.write("cats.md", "Two cats sleep.")
    client.budget("indexer", set={"usd": 0.01})
    with pytest.raises(chordal.SetupError, match="more than all of that budget"):
        client.index(file, scope="indexer")
    assert embeddings.texts == []

    client.budget("indexer", set={"usd": 5})
    spent = client.index(file, scope="indexer").spent.usd
    [row] = client.usage("worker", scope="indexer")
    assert (row["worker"], row["usd"], client.budget("indexer").spent.usd) == (
        "(index)",
        spent,
        spent,
    )


def test_the_call_of_an_index_that_was_killed_is_charged_as_lost(running, model, embeddings):
    gate, redis, asked = model.gate(), running.redis.client, []
    embeddings.script = lambda texts: asked.append(texts) or (gate.wait() and None)
    indexing = running.spawn("index", running.write("cats.md", "A cat."), "--scope", "killed")
    until(lambda: asked)
    indexing.kill()
    gate.set()
    [duty] = (each for each in redis.zrange("chordal:library:due", 0, -1) if b"call " in each)
    redis.zadd("chordal:library:due", {duty: 0})
    [row] = until(lambda: running.client.usage(scope="killed"))
    assert (row["requests"], row["lost_requests"]) == (0, 1)
    assert running.client.budget("killed").spent.usd == row["lost_usd"] > 0
