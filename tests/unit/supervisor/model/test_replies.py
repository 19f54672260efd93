import pytest

from chordal_cluster.workspace.tree import PLAIN, File
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import worker_spec
from chordal_supervisor.decisions import Finish
from chordal_supervisor.model import replies
from harness.model import call, delegate, finish, subtask
from harness.stored import history, reply, settled

PAST = history(settled("a"), settled("b", "failed"), input={"rows": [7, 8]}, subtasks=4)
WORKERS = {"clerk": worker_spec({"tools": ["Read"]}), "writer": worker_spec({})}


def read(said, past):
    return replies.read(said, past, WORKERS, {"a.csv": File(PLAIN, "blob")})


def test_finish_includes_outputs_whole():
    assert read(reply(finish("See:", include=["*"])), PAST) == Finish("See:\n\nA", quoted={"clerk"})


def test_a_plan_can_pass_on_a_part_of_the_input():
    plan = read(reply(delegate(subtask("c", "Clerk", input="$input/rows/1"))), PAST)
    assert (plan.subtasks[0].worker, plan.subtasks[0].input) == ("clerk", 8)


@pytest.mark.parametrize(
    ("calls", "why"),
    [
        ([], "called no tool"),
        ([call("clerk")], "delegate to it"),
        ([finish(), delegate(subtask("c", "clerk"))], "only delegate"),
        ([finish(include=["b"])], "has no output"),
        ([delegate(subtask("a", "clerk"))], "repeated id"),
        ([delegate(subtask("c", "clerk", after=["b"]))], "which is failed"),
        ([delegate(*(subtask(name, "clerk") for name in "cde"))], "room for 2"),
    ],
)
def test_a_reply_that_cannot_be_used_is_sent_back_with_the_reason(calls, why):
    with pytest.raises(InputError, match=why):
        read(reply(*calls), PAST)


def test_a_subtasks_own_id_as_filler_is_no_dependency():
    filled = subtask("c", "Clerk", after=["c"], criteria=["c"], redo="", files=[])
    [made] = read(reply(delegate(filled)), PAST).subtasks
    assert (made.after, made.criteria, made.files) == ([], [], None)


def test_a_pack_or_a_reduce_that_a_worker_cannot_take_is_dropped():
    filled = subtask("c", "clerk", each="$input/rows", pack=40, reduce=True, output={}, columns=[])
    [made] = read(reply(delegate(filled)), PAST).subtasks
    assert (made.pack, made.reduce, made.output, made.columns) == (1, False, None, None)


@pytest.mark.parametrize("source", ["a.csv", "$input/a.csv", "$rows/a.csv"])
def test_map_is_one_packed_group_for_the_agent_with_no_tools(source):
    fields = [{"name": "colour", "type": "choice", "choices": ["red", "green"]}, "late:bool"]
    asked = call("map", source=source, instruction="Read.", fields=fields)
    [made] = read(reply(asked), PAST).subtasks
    assert (made.id, made.worker, made.each, made.pack) == (
        "results",
        "writer",
        "$rows/a.csv",
        "auto",
    )
    colour, late = made.output["properties"].values()
    assert (colour["enum"], late["type"]) == (["red", "green"], "boolean")
