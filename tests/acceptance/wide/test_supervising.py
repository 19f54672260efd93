"""The supervisor's model on wide work, and on narrow work. And agents that come after a group."""

import json
import re
import signal

import pytest

from harness.model import Failure, call, delegate, finish, steps, subtask
from harness.packs import reading
from harness.waiting import until

TEAM = """
name: wide
models: {narrow: {name: "openai-chat:scripted", context_window: 4000, max_output_tokens: 500}}
workers:
  reader: {}
  clerk: {tools: [{use: "tools.py:stock", repeatable: true}]}
  analyst: {tools: [SQL]}
  writer: {model: narrow}
  echo: {function: "tools.py:echo"}
  saver: {function: "tools.py:save"}
  typed: {team: typed}
"""
CODE = """
def stock(item: str): return 14

def echo(assignment): return assignment.input

def save(assignment):
    Path(assignment.workspace, f"{assignment.input}.csv").write_text("a,b\\n" * 900)
"""
FILES = {
    "typed/team.yaml": """
        supervisor: {output: "tools.py:Total"}
        workers: {adder: {}}
    """,
    "typed/tools.py": """
        from pydantic import BaseModel
        class Part(BaseModel):
            n: int
        class Total(BaseModel):
            parts: list[Part]
    """,
}
RESULTS = [f"<{n}> {'word ' * 20}</{n}>" for n in range(1, 301)]
ECHOES = subtask("e", "echo", each="$input")


def whole_results_in(text):
    return [int(n) for n in re.findall(r"<(\d+)> (?:word ){20}</\1>", text)]


def test_the_supervisor_maps_a_table_that_it_never_sees_whole_and_counts_with_sql(
    running, model, tmp_path
):
    lines = [f"{n},{'kettle' if n % 3 else 'toaster'} ticket{n}." for n in range(1, 121)]
    (tmp_path / "results.csv").write_text("\n".join(["id,text", *lines]))
    (tmp_path / "terms.txt").write_text("x" * 1234)
    fields = [{"name": "product", "type": "text"}, {"name": "refund", "type": "bool"}]
    model.supervisor = steps(
        call("map", source="results.csv", instruction="Read it.", fields=fields),
        call("query", sql="SELECT count(*) FROM results JOIN results_2 USING (id) WHERE refund"),
        finish("The kettle.", tables=["nothing"]),
        finish("The kettle.", tables=["results"]),
    )
    model.worker = reading(
        lambda text: (
            {"give_up": "Torn."}
            if "ticket7." in text
            else {"product": re.search("kettle|toaster", text)[0], "refund": "0." in text}
        )
    )
    job = running.run("Which product?", workspace=tmp_path)
    plan, review, counted, refused = model.by_supervisor
    assert "results.csv: 120 rows, with the columns id, text." in plan.prompt
    assert "1 .txt file: 1,234 characters" in plan.prompt and refused.text.count(" ticket") < 10
    assert "Rows by product, where refund is true: kettle (8), toaster (4)." in review.last
    assert counted.last.splitlines()[1] == "12" and "no group" in refused.last
    assert job.answer == 'The kettle.\n\nRead 119 of 120 items in "results"; 1 failed.'
    assert [each.path for each in running.client.diff(job.id).files] == ["results-results.csv"]
    assert len(model.by_workers) == 3


def test_the_supervisor_can_answer_from_a_query_of_a_jsonl_file(running, model, tmp_path):
    lines = [{"n": 2, "paid": "1,200.50", "tags": ["a"]}, {"n": 3, "N": True, "paid": "4.00"}]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    sql = "SELECT sum(n), sum(paid), sum(N_2), sum(json_array_length(tags)) FROM log"
    model.supervisor = steps(call("query", sql=sql), finish())
    assert running.run("Add them up.", workspace=tmp_path).error is None
    assert model.asked[-1].last.splitlines()[1] == "5,1204.5,1,1"
    model.supervisor = steps(call("query", sql="SELECT nothing"), finish())
    assert "No subtask has run" in running.run("Add them up.", workspace=tmp_path).error


def test_the_review_of_a_large_group_says_if_an_agent_used_none_of_its_tools(running, model):
    model.supervisor = steps(delegate(subtask("c", "clerk", each="$input")), finish())
    model.worker = lambda asked: "I checked the stock."
    running.run(input=list(range(40)))
    assert model.asked[-1].last.count("Tools: no tool ran.") == 3


def test_a_job_with_no_files_or_list_pays_nothing_for_wide_work(running, model):
    model.supervisor = steps(finish(success=False))
    running.run("Hello.")
    running.run("Sort these.", input=[f"a long line of text, number {n}" for n in range(500)])
    narrow, wide = model.asked
    assert not re.search(r'"(map|query|pack|columns|reduce|tables)"|\$rows', narrow.text)
    assert {"map", "query"} <= set(wide.tools) and "$input: 500 rows" in wide.prompt
    assert wide.prompt.count("a long line") == 3


def test_a_redo_of_a_group_keeps_its_settings_and_its_table(running, model):
    wanted = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model.supervisor = steps(
        delegate(subtask("r", "reader", each="$input", pack=9, output=wanted)),
        delegate(subtask("again", "reader", "Again.", redo="r")),
        finish("All."),
    )
    first = reading(lambda text: {"give_up": "No."} if text in "ac" else {"n": 1})
    model.worker = lambda e: reading(lambda text: {"n": 2})(e) if "Again." in e.prompt else first(e)
    job = running.run(input=["a", "b", "c"])
    assert (job.answer, len(model.by_workers)) == ("All.", 2)
    assert [(row["item"], row["n"]) for row in running.client.table(job.id)] == [
        ("a", 2),
        ("b", 1),
        ("c", 2),
    ]


def test_the_files_of_many_subtasks_are_reviewed_as_counts_and_samples(running, model, tmp_path):
    each = [subtask("s", "saver", each="$input")]
    for plan in (each, [subtask(f"s{n}", "saver", input=n) for n in range(40)]):
        model.supervisor = steps(delegate(*plan), finish())
        running.run(input=list(range(40)), workspace=tmp_path)
        review = model.asked[-1].last
        assert "40 subtasks changed files: 0.csv" in review
        assert (review.count("with 900 lines"), review.count("a,b")) == (3, 9)


def test_an_agent_is_told_which_results_it_is_not_shown_and_can_read_them(running, model):
    def read_on(asked):
        place = re.findall(r"result\(id=(\d+), offset=(\d+)\)", asked.prompt)[0]
        return "Read." if asked.step else call("result", id=place[0], offset=int(place[1]))

    model.supervisor, model.worker = steps(finish()), read_on
    job = running.run(input=RESULTS, plan=[ECHOES, subtask("w", "writer", after=["e"])])
    first, second = model.by_workers
    shown = whole_results_in(first.prompt)
    assert shown == list(range(1, len(shown) + 1))
    assert (
        f"{300 - len(shown)} of the 300 results are not shown: e-{len(shown) + 1}," in first.prompt
    )
    assert whole_results_in(second.last)[0] == len(shown) + 1
    assert "shown only a part" in model.by_supervisor[0].last and "window: w." in job.warnings[0]


def adds_up(asked):
    return str(
        sum(whole_results_in(asked.prompt) or map(int, re.findall(r'":\n(\d+)', asked.prompt)))
    )


@pytest.mark.parametrize("worker", ["writer", "reader"], ids=["known window", "unknown window"])
def test_reduce_gives_each_result_to_one_prompt_whole(running, model, worker):
    too_long = Failure(400, "The prompt is too long.")
    model.supervisor = steps(finish())
    model.worker = lambda asked: too_long if len(asked.prompt) > 12_000 else adds_up(asked)
    plan = [ECHOES, subtask("w", worker, after=["e"], reduce=True)]
    job = running.run(input=RESULTS, plan=plan, limits={"steps": 3})
    answered = [each for each in model.by_workers if each.answered]
    assert [n for each in answered for n in whole_results_in(each.prompt)] == list(range(1, 301))
    assert (job.subtasks[-1].output, job.warnings) == (str(sum(range(301))), [])


def test_a_reduce_goes_on_after_a_crash_with_its_finished_parts(cluster, model):
    cluster.team(TEAM.replace("  typed: {team: typed}", "supervisor: {merge: collect}"), CODE)
    _, worker = cluster.start()
    model.worker = lambda e: model.gate().wait() and "0" if len(model.asked) == 3 else adds_up(e)
    plan = [ECHOES, subtask("w", "writer", after=["e"], reduce=True)]
    job = cluster.submit(input=RESULTS[:200], plan=plan)
    until(lambda: len(model.asked) == 3)
    worker.signal(signal.SIGKILL)
    cluster.worker()
    assert cluster.wait(job).answer[-1] == str(sum(range(201)))
    prompts = [each.prompt for each in model.asked]
    assert (len(prompts) - len(set(prompts)), prompts[2]) == (1, prompts[3])


def test_an_agents_sql_has_the_tables_of_its_after_and_no_other(running, model):
    queries = [call("SQL", query=f"SELECT count(output) FROM {name}") for name in ("my_e", "other")]
    model.supervisor, model.worker = steps(finish()), steps(queries, "Counted.")
    plan = [ECHOES | {"id": "my-e"}, subtask("other", "echo", each="$input/0/few")]
    plan.append(subtask("a", "analyst", after=["my-e"]))
    running.run(input=[{"few": [1]}, *(each * 9 for each in RESULTS[:40])], plan=plan)
    first, second = model.by_workers
    assert "my_e: 41 rows" in first.prompt and len(first.prompt) < 2000
    assert second.results[0].splitlines()[1] == "40" and "no such table" in second.results[1]


def test_the_result_of_an_assigned_goal_is_passed_on_with_no_review(running, model):
    model.supervisor = steps(call("assign", worker="clerk"), finish("Reviewed."))
    model.worker = steps(call("stock", item="desk"), "We have 14.")
    job = running.run("Any desks?", input={"shop": "north"})
    assert (job.answer, len(model.by_supervisor)) == ("We have 14.", 1)
    assert model.by_workers[0].prompt == 'Any desks?\n\nInput:\n{"shop": "north"}'
    fork = running.wait(running.client.fork(job.id, note="Be brief.").id)
    assert fork.answer == "Reviewed."


@pytest.mark.parametrize(
    ("worker", "replies", "how"),
    [
        ("clerk", ["We have 14."], {}),
        ("clerk", [call("give_up", reason="No.")], {}),
        ("reader", ["We have 14."], {}),
        ("clerk", [call("stock", item="desk"), "Private words."], {"scope": "ann"}),
        ("clerk", [call("stock", item="desk"), "We have 14."], {"thread": "chat"}),
    ],
    ids=["no tool ran", "failed", "has no tools", "for a customer", "in a thread"],
)
def test_a_result_that_is_in_doubt_or_private_is_still_reviewed(
    running, model, worker, replies, how
):
    model.supervisor = steps(call("assign", worker=worker), finish("Reviewed."))
    model.worker = steps(*replies)
    assert running.run("Any desks?", **how).answer == "Reviewed."


def test_the_answer_must_match_the_supervisors_output(running, model):
    below = steps(
        delegate(subtask("a", "adder")), finish("Seven."), finish({"parts": [{"n": "7"}]})
    )
    above = steps(finish("", include=["t"]))
    model.supervisor = lambda asked: (below if "- adder" in asked.system else above)(asked)
    job = running.run(plan=[subtask("t", "typed")])
    assert running.client.status(job.subtasks[0].job).answer == {"parts": [{"n": 7}]}
    tools = {e["function"]["name"]: e["function"] for e in model.by_supervisor[0].body["tools"]}
    assert "Part" in tools["finish"]["parameters"]["$defs"]
    assert "was not accepted" in model.by_supervisor[2].last
    assert json.loads(job.answer) == {"parts": [{"n": 7}]}
