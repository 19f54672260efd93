import pickle
import subprocess
import sys

from chordal_cluster.team import team_code

CHILD = """
import pathlib, pickle, sys
from chordal_cluster.team import team_code
kind = team_code.load(pathlib.Path(sys.argv[1]), "receipts.py:Receipt")
assert type(pickle.load(sys.stdin.buffer)) is kind
"""


def test_a_child_finds_a_teams_class_though_its_parent_has_another_file_of_that_name(
    tmp_path, monkeypatch
):
    for folder in ("team", "other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "receipts.py").write_text("class Receipt: ...")
    monkeypatch.syspath_prepend(tmp_path / "other")
    sent = pickle.dumps(team_code.load(tmp_path / "team", "receipts.py:Receipt")())
    ran = subprocess.run([sys.executable, "-c", CHILD, tmp_path / "team"], input=sent)
    assert ran.returncode == 0
