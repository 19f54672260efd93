"""The secrets of a job's context and of the environment reach tools, and nobody else."""

import json

import pytest

from harness.files import office
from harness.model import call, steps, subtask

CONTEXT = {
    "customer": "customer-17",
    "shop_token": "tok-Zq81-context",
    "secrets": {"bank": ["Zq81 nested/é"]},
}
VARIABLES = {
    "STRIPE_SECRET_KEY": "sk_live_Zq81stripe",
    "DATABASE_URL": "postgres://app:Zq81%40database@db/shop",
    "DEV_PASSWORD": "in-the-repo-1",
    "PARTITION_KEY": "customer_account_id",
    "CACHE_URL": "redis://app:invoices@cache",
}
TEAM = """
name: keeper
supervisor: {merge: collect}
workers:
  agent:
    tools:
      - {use: tools.py:tell, repeatable: true}
      - tools.py:fail
      - {use: tools.py:fail_alone, process: true}
      - tools.py:connect
      - tools.py:pay
      - Read
      - Grep
      - Write
      - Search
    sees_goal: true
  returns: {function: "tools.py:returns"}
  raises: {function: "tools.py:raises", tries: 1}
  pays: {function: "tools.py:raises", repeatable: false}
  prints: {command: [cat]}
  dumps: {function: "tools.py:dumps"}
  plain: {function: "tools.py:plain"}
  below: {team: below}
"""
FILES = {
    "below/team.yaml": "supervisor: {plan: plan.py:plan, merge: collect}\n"
    "workers: {prints: {command: [cat]}}",
    "below/plan.py": "def plan(job): return [{}]",
}
CODE = """
from urllib.parse import unquote, urlsplit

def tell(context: dict) -> str:
    mark("given", context["shop_token"])
    url = os.environ["DATABASE_URL"]
    return f"{context} {os.environ['STRIPE_SECRET_KEY']} {url} {unquote(urlsplit(url).password)}"

def fail(context: dict) -> str:
    raise ValueError(tell(context))

fail_alone = fail

def connect() -> str:
    os.environ["LATE_TOKEN"] = "Zq81" + "-from-dotenv"
    raise OSError(f"No answer from amqp://app:Zq81{'-file'}@queue, with {os.environ['LATE_TOKEN']}")

def pay(api_key: str = os.environ.get("STRIPE_SECRET_KEY")) -> int:
    return mark("paid", api_key)

def plain(assignment):
    return {"customer_account_id": "3 invoices", "cache": os.environ["CACHE_URL"]}

def returns(assignment):
    print(tell(assignment.context), flush=True)
    return tell(assignment.context)

def raises(assignment):
    fail(assignment.context)

def dumps(assignment):
    Path(assignment.workspace, "dump.txt").write_text(tell(assignment.context))
"""


def assert_hidden(running, model, job):
    report = running.root / "report.html"
    assert running.cli("report", job.id, "--output", report).status == 0
    events = json.dumps([each.model_dump(mode="json") for each in running.client.events(job.id)])
    seen = [job.model_dump_json(), events, report.read_text(), *(a.text for a in model.asked)]
    assert "Zq81" not in "".join([*seen, *(each.log for each in running.processes)])


def test_a_tools_result_and_error_hold_no_secret(running, model):
    model.worker = steps([call("tell"), call("fail"), call("fail_alone")], "Done.")
    job = running.run(plan=[subtask("a", "agent")], context=CONTEXT)
    assert running.marks("given") == [CONTEXT["shop_token"]] * 3
    for result in model.asked[1].results:
        assert "customer-17" in result and "postgres://app:[hidden]@db/shop" in result
    assert_hidden(running, model, job)


@pytest.mark.parametrize("worker", ["returns", "raises", "pays", "prints", "below"])
def test_a_function_a_command_and_a_sub_team_pass_on_no_secret(running, model, worker):
    job = running.run(plan=[subtask("a", worker)], context=CONTEXT)
    assert "[hidden]" in job.model_dump_json() and "customer-17" in job.model_dump_json()
    assert_hidden(running, model, job)


def test_an_error_holds_no_secret_that_was_loaded_while_the_tool_ran(running, model):
    model.worker = steps(call("connect"), "Done.")
    job = running.run(plan=[subtask("a", "agent")])
    assert "amqp://app:[hidden]@queue, with [hidden]" in model.asked[1].last
    assert_hidden(running, model, job)


def test_a_file_is_read_as_it_was_submitted_but_one_that_code_wrote_is_not(running, model):
    folder = running.write("repo/compose.yml", "password: in-the-repo-1").parent
    reads = [call("Read", file_path=name) for name in ("compose.yml", "dump.txt")]
    model.worker = steps(reads, lambda asked: asked.results[0])
    plan = [subtask("a", "dumps"), subtask("b", "agent", after=["a"])]
    job = running.run(plan=plan, context=CONTEXT, workspace=folder)
    assert job.answer[1].endswith("password: in-the-repo-1")
    assert model.asked[1].results[1].count("[hidden]") == 5
    assert "Zq81" not in model.asked[1].text + running.client.diff(job.id).patch


def test_a_file_keeps_the_secret_that_a_model_could_not_see(running, model):
    folder = running.write("app/config.ini", "token = tok-Zq81-context\nretries = 1\n").parent
    write = call("Write", file_path="config.ini", content="token = [hidden]\nretries = 5\n")
    model.worker = steps(call("Read", file_path="config.ini"), write, "Done.")
    job = running.run(plan=[subtask("a", "agent")], context=CONTEXT, workspace=folder)
    assert "token = [hidden]" in model.asked[1].last
    assert " token = tok-Zq81-context\n-retries = 1\n+" in running.client.diff(job.id).patch


def test_a_secret_default_is_used_and_never_offered(running, model):
    model.worker = steps(call("pay"), "Done.")
    running.run(plan=[subtask("a", "agent")])
    assert running.marks("paid") == [VARIABLES["STRIPE_SECRET_KEY"]]
    assert "Zq81" not in json.dumps([each.body for each in model.asked])


def test_a_result_keeps_plain_words_that_a_variable_also_holds(running):
    assert running.run(plan=[subtask("a", "plain")]).answer == [
        {"customer_account_id": "3 invoices", "cache": "redis://[hidden]@cache"}
    ]


def test_documents_and_earlier_turns_are_data_too(running, model, tmp_path):
    text = "The code is in-the-repo-1."
    (tmp_path / "a.docx").write_bytes(office.document(office.paragraph(text)))
    running.client.index(running.write("manual/code.md", text))
    for tool in (call("Read", file_path="a.docx"), call("Search", query="code")):
        model.worker = steps(tool, lambda asked: asked.last)
        assert text in running.run(plan=[subtask("a", "agent")], workspace=tmp_path).answer[0]

    model.worker = steps(text)
    running.run(text, plan=[subtask("a", "agent")], thread="t")
    assert running.run("Again.", plan=[subtask("a", "agent")], thread="t").answer == [text]


def test_a_goal_and_an_input_are_data_whatever_they_look_like(running, model):
    model.worker = lambda asked: asked.prompt
    given = {"password": "a-users-password", "url": "postgres://app:a-users-own@db"}
    goal = f"{'Some words. ' * 50} Is in-the-repo-1 strong?"
    job = running.run(goal, plan=[subtask("a", "agent", input=given)], context=CONTEXT)
    assert goal in job.answer[0] and json.dumps(given) in job.answer[0]


def test_the_index_keeps_a_documents_own_words(running):
    notes = running.write("docs/setup.md", "Sign in with the password in-the-repo-1.")
    assert running.cli("index", notes).status == 0
    assert "in-the-repo-1" in running.cli("search", "password").stdout


def test_a_part_of_a_line_holds_no_part_of_a_secret(running, model):
    token = CONTEXT["shop_token"]
    lines = [f"{token} and more", f"{'x' * 2000} {token} {'y' * 85} wanted"]
    folder = running.write("app/a.txt", "\n".join(lines)).parent
    read = call("Read", file_path="a.txt", column=2, limit=1)
    model.worker = steps(read, call("Grep", pattern="wanted", output_mode="content"), "Done.")
    running.run(plan=[subtask("a", "agent")], context=CONTEXT, workspace=folder)
    assert "hidden] and more" in model.asked[1].last and "y wanted" in model.asked[2].last
    assert "Zq81" not in model.asked[2].text
