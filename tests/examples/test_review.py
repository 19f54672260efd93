"""The arithmetic and review examples."""

import pytest

from harness.model import finish
from harness.paths import ROOT

EXAMPLES = ROOT / "examples"
FAULTY = {
    "broken.py": "def f(:\n",
    "pkg/unsafe.py": "import pickle\n\npickle.loads(input())\n",
    "pkg/slow.py": "import time\n\n\nasync def f():\n    time.sleep(1)\n",
    "pkg/shared.py": "def f(seen=[]):\n    return seen\n",
}


@pytest.mark.parametrize(("team", "total"), [("team.yaml", "27\n"), ("mixed.yaml", "38\n")])
def test_arithmetic(cluster, team, total):
    cluster.use(EXAMPLES / "arithmetic" / team).start()
    assert cluster.cli("run", "--input", EXAMPLES / "arithmetic/pairs.json").stdout == total


def test_the_review_ranks_each_specialtys_finding_with_its_file_and_line(cluster, model):
    for name, text in FAULTY.items():
        cluster.write(name, text)
    cluster.use(EXAMPLES / "review").start()
    report = cluster.run(workspace=cluster.folder).answer
    places = ["broken.py:1", "pkg/unsafe.py:3", "pkg/slow.py:5", "pkg/shared.py:1"]
    assert sorted(places, key=report.index) == places

    by_default = cluster.run()
    assert "Python files in the installed celery" in by_default.answer
    assert (len(by_default.answer.splitlines()) < 35, model.asked) == (True, [])


def test_a_model_explains_the_same_workers_findings(cluster, model):
    cluster.write("unsafe.py", FAULTY["pkg/unsafe.py"])
    model.supervisor = lambda asked: finish("Explained.")
    cluster.use(EXAMPLES / "review/explained.yaml").start()
    assert cluster.run("Review this code", workspace=cluster.folder).answer == "Explained."
    assert "unsafe.py:3" in model.asked[0].last
