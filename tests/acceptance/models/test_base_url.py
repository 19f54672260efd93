"""--base-url and CHORDAL_BASE_URL: the server of --model."""

import base64
import json

import pytest

import chordal
from harness.model import Failure, call, delegate, finish, steps, subtask

KEYS = {"ANTHROPIC_API_KEY": "sk-ant-0123456789abc", "ANTHROPIC_AUTH_TOKEN": "token-0123456789"}
KEYS |= {"OPENAI_API_KEY": "sk-openai-0123456789", "GEMINI_API_KEY": "gemini-0123456789"}
VARIABLES = KEYS
PASSWORD = "hunter2-hunter2"
TEAM = """
name: served
import: [imported.md]
models:
  claude: {name: "anthropic:claude-opus-5-5", base_url: MODEL_URL, api_key_env: ANTHROPIC_API_KEY}
workers:
  named: {model: "openai-chat:named"}
  echoes: {tools: ["tools.py:login"]}
"""
CODE = f'login = lambda: "{PASSWORD}"'
FILES = {"imported.md": "---\nname: imported\ndescription: Helps.\nmodel: inherit\n---\nHelp."}
CHAT = "/own/v1/chat/completions"


@pytest.fixture
def url(model):
    model.supervisor = steps(delegate(subtask("a", "imported")), finish("Done."))
    return f"{model.url}/own/v1"


def submitted(cluster, *words, **variables):
    return cluster.cli("submit", "A goal.", *words, **variables).stdout.split()[0]


def places(model):
    return {(each.model, each.path) for each in model.asked}


def test_the_server_is_stored_with_the_job_and_is_only_for_roles_that_name_no_model(
    running, model, url
):
    model.supervisor = steps(delegate(subtask("a", "imported"), subtask("b", "named")), finish())
    running.wait(submitted(running, "--model", "qwen3:8b", CHORDAL_BASE_URL=url))
    assert places(model) == {("qwen3:8b", CHAT), ("named", "/v1/chat/completions")}


@pytest.mark.parametrize("name", ["gpt-4.1", "openai:gpt-4.1", "google:gemini-3.8-flash", "claude"])
def test_no_providers_key_is_sent_there(running, model, url, name):
    assert running.wait(submitted(running, "--model", name, "--base-url", url)).answer == "Done."
    assert all(each.path.startswith("/own/") for each in model.asked)
    assert not any(key in str(each.headers) for key in KEYS.values() for each in model.asked)


def test_a_fork_keeps_the_server_and_resume_can_change_it(running, model, url):
    script, model.supervisor = model.supervisor, lambda asked: Failure(401)
    job = running.wait(submitted(running, "--model", "one", "--base-url", url)).id
    running.wait(running.client.fork(job).id)
    assert (len(model.asked), places(model)) == (2, {("one", CHAT)})

    model.supervisor, model.asked = script, []
    running.cli("resume", job, "--model", "two", "--base-url", f"{model.url}/other")
    assert running.wait(job).answer == "Done."
    assert places(model) == {("two", "/other/chat/completions")}


def test_a_client_and_an_eval_take_it(running, model, url):
    cases = running.write("cases.yaml", "- {name: c, goal: Go., expect: {contains: Done}}")
    with chordal.Client(running.folder, redis=running.url, model="one", base_url=url) as client:
        job = running.wait(client.submit("A goal.").id)
        running.wait(client.fork(job.id, redo="a", model="two").id)
    assert (
        running.cli("eval", cases, "--model", "three", "--base-url", url, CHORDAL_MODEL=None).status
        == 0
    )
    assert places(model) == {(name, CHAT) for name in ("one", "two", "three")}


def test_a_password_in_it_is_sent_and_never_shown(running, model, url):
    flags = "--model", "qwen3:8b", "--base-url", url.replace("//", f"//ann:{PASSWORD}@")
    model.worker = lambda asked: Failure(401, f"Wrong: {PASSWORD}")
    job = running.wait(submitted(running, *flags)).id
    login = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    assert model.asked[0].headers["authorization"] == f"Basic {login}"

    commands = [("status", job, "--json"), ("events", job), ("team", *flags)]
    shown = [running.cli(*each) for each in [*commands, ("doctor", "--models", *flags)]]
    text = "".join(each.stdout + each.stderr for each in shown) + running.logs()
    assert url in shown[0].stdout
    assert url in shown[-1].stdout
    assert PASSWORD not in text


def test_a_tool_that_returns_its_password_shows_it_to_no_model(running, model, url):
    model.supervisor = steps(delegate(subtask("a", "echoes")), finish())
    model.worker = steps(call("login"), lambda asked: asked.last)
    with_password = url.replace("//", f"//ann:{PASSWORD}@")
    job = running.wait(submitted(running, "--model", "qwen3:8b", "--base-url", with_password))
    assert job.subtasks[0].output == "[hidden]"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--base-url", "URL", "--model", "local"], "Leave out --base-url"),
        (["--base-url", f"ann:{PASSWORD}@localhost:1", "--model", "m"], "should be a URL such as"),
    ],
)
def test_a_mistake_is_named_before_any_call(running, model, url, flags, said):
    words = [url if each == "URL" else each for each in flags]
    refused = running.cli("submit", "A goal.", *words, CHORDAL_MODEL=None)
    assert (refused.status, said in refused.stderr, model.asked) == (2, True, [])
    assert PASSWORD not in refused.stderr


def test_a_server_with_no_model_is_never_silently_unused(running, model, url):
    job = running.wait(submitted(running)).id
    for words, variable in [(["submit", "Go."], url), (["fork", job, "--base-url", url], None)]:
        refused = running.cli(*words, CHORDAL_MODEL=None, CHORDAL_BASE_URL=variable)
        assert (refused.status, "gives a server, but no model" in refused.stderr) == (2, True)


def test_a_request_over_http_cannot_name_a_server(server, model, url):
    refused = server.http().post("/v1/jobs", json={"goal": "Go.", "model": f"m at {url}"})
    assert (refused.status_code, "cannot name a model's server" in refused.text) == (422, True)


def test_the_built_in_team_runs_on_it_with_processes_of_its_own(cluster, model, url):
    model.supervisor = steps(delegate(subtask("a", "writer")), finish("Done."))
    unset = dict.fromkeys(["CHORDAL_TEAM", "CHORDAL_REDIS_URL", "CHORDAL_MODEL"])
    try:
        done = cluster.cli(
            "--base-url", url, "run", "Go.", "--model", "qwen3:8b", "--json", **unset
        )
    finally:
        cluster.cli("down", **unset)
    assert json.loads(done.stdout)["answer"] == "Done."
    assert places(model) == {("qwen3:8b", CHAT)}


def test_a_processs_own_server_is_for_its_own_model(cluster, model, url):
    model.supervisor = lambda asked: finish()
    cluster.team("{name: t, workers: {w: {}}}").supervisor("--model", "one", "--base-url", url)
    cluster.run()
    cluster.wait(submitted(cluster, "--model", "openai-chat:two"))
    assert places(model) == {("one", CHAT), ("two", "/v1/chat/completions")}
