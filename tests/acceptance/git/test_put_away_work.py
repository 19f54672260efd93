"""Work that an agent has put away with git is still there when its subtask goes on."""

import pytest

from harness.files import git
from harness.model import call, steps, subtask

TEAM, CODE = git.TEAM, git.CODE
COMMIT = "git checkout -qb side && git add . && git commit -qm Work && git checkout -q main"


@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("git stash -qu", "git stash pop -q"),
        (COMMIT, "git merge -q side"),
        (f"{COMMIT} && git gc -q", "git merge -q side"),
    ],
)
def test_it_outlasts_the_subtasks_copy(running, model, tmp_path, away, back):
    (tmp_path / "app.py").write_text("old\n")
    model.worker = steps(
        call("Bash", command=f"echo new > app.py; touch added.py; {away}; cat app.py"),
        call("ask"),
        call("Bash", command=back),
        call("ask"),
        call("Bash", command="git stash list; git fsck --no-dangling --no-progress; cat app.py"),
        "Done.",
    )
    job = running.run(plan=[subtask("a", "coder")], workspace=tmp_path)
    for _ in range(2):
        running.client.approve(job.requests[0].id)
        job = running.wait(job.id)
    assert (model.asked[-1].results[0].split()[0], model.asked[-1].last) == ("old", "new")
    assert [each.path for each in running.client.diff(job.id).files] == ["added.py", "app.py"]
