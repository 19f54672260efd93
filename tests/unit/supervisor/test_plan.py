import pytest

from chordal_cluster.store.proposals import NewRequest
from chordal_schemas.submission import Submission
from chordal_schemas.team.spec import SupervisorSpec
from chordal_supervisor.plan import source_of

SHOWN = {"plan:1": NewRequest("plan:1", "approval", "", "delegate", {"subtasks": []})}
QUESTION = {"2:1": NewRequest("2:1", "question", "Which?")}


@pytest.mark.parametrize(
    ("given", "function", "asked", "source"),
    [
        (None, None, {}, "model"),
        (None, "f.py:f", {}, "function"),
        ([{}], "f.py:f", {}, "submission"),
        ([{}], "f.py:f", SHOWN, "request"),
        (None, "f.py:f", QUESTION, "model"),
    ],
)
def test_where_the_first_plan_comes_from(given, function, asked, source):
    spec = SupervisorSpec(plan=function)
    assert source_of(Submission(plan=given), spec, asked, "plan:1") == source
