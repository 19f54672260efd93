"""What is wrong with a given plan is said at `submit`, if it can be known then."""

import pytest

import chordal

TEAM = """
name: wide
supervisor: {merge: collect}
workers: {echo: {function: "tools.py:echo"}}
plans: {per_item: {subtasks: [{id: a, each: $input}]}}
"""
CODE = "def echo(assignment): return assignment.input"
EACH = {"id": "a", "each": "$input"}
CASES = {
    "500,000 items": ([EACH], [1] * 500_000, "500,000 subtasks"),
    "the team's own plan": ("per_item", [1] * 500_000, "500,000 subtasks"),
    "items in a text": ([EACH], str([1] * 20_000), "20,000 subtasks"),
    "items deeper down": ([{"each": "$input/rows"}], {"rows": [1] * 20_000}, "20,000 subtasks"),
    "two stages": ([EACH, {"each": "a"}], [1] * 6000, "12,000 subtasks"),
    "many stages": ([{"each": "$input"}] * 9000, [1] * 9000, "18,000 subtasks"),
    "no list": ([EACH], {"rows": []}, "needs a list"),
    "no input": ([EACH], None, "needs a list"),
    "no such part": ([{"each": "$input/row"}], {"rows": []}, "There is no"),
    "no earlier round": ([{"each": "$results/a"}], None, "in no earlier round"),
    "no files": ([{"each": "$files/*.pdf"}], None, "matches no file"),
    "too many links": ([EACH, {"each": "$input", "after": "a"}], [1] * 2000, "4,000,000 others"),
    "too large": ([EACH | {"instruction": "x" * 10_000}], [1] * 9000, "limit of 64 MB"),
    "an item's id": ([EACH, {"id": "a-2"}], [1, 2], "id of an item"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_and_nothing_is_stored(running, case):
    plan, input, said = CASES[case]
    before = len(running.client.jobs())
    with pytest.raises(chordal.InputError, match=said):
        running.submit(plan=plan, input=input)
    assert len(running.client.jobs()) == before


def test_a_plan_that_just_fits_runs(running):
    job = running.run(plan=[EACH, {"id": "a-3"}], input=[1, 2], limits={"subtasks": 3})
    assert (job.state, len(job.subtasks)) == ("done", 3)


@pytest.mark.parametrize("way", ["thread", "follow"])
def test_a_pattern_may_match_files_that_an_earlier_job_left(running, tmp_path, way):
    (tmp_path / "a.txt").write_text("A")
    thread = "t" if way == "thread" else None
    first = running.run(plan=[{}], workspace=tmp_path, thread=thread)
    job = running.run(plan=[{"each": "$files/*.txt"}], **{way: thread or first.id})
    assert [each.output for each in job.subtasks] == ["a.txt"]
