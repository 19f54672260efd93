"""Whatever agents do with files and git, the branch ends in the files that `apply` writes."""

import random

import pytest

from harness.files import git

TEAM, CODE = git.TEAM, git.CODE


def command(chance, name, number):
    """Each subtask has its own files and its own line of a shared one, so that none conflict."""
    path, line = f"{name}/{chance.choice('xyz')}", 3 * "abcde".index(name) + 1
    commit = f"git commit -qm {name}{number}"
    return chance.choice(
        [
            f"mkdir -p {name}; echo {number} >> {path}",
            f"mkdir -p {name}; echo {number} >> {path}; git add {name}; {commit}",
            f"sed -i '{line}s/$/{number}/' shared; {commit} -a",
            f"sed -i '{line}s/$/{number}/' shared",
            f"mv {path} {name}/moved; git add -A; {commit}",
            f"chmod +x {path}",
            f"rm -r {name}; {commit} -a",
            f"git add -A; {commit} --amend",
            f"git reset -q --soft HEAD~2; {commit}",
            f"git checkout -qb side{number}",
            "git stash -qu && git stash pop -q",
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_last_commit_has_the_merged_files(agents, clone, seed):
    chance, plan = random.Random(seed), []
    clone.commit("Share", {"shared": "".join(f"line {n}\n" for n in range(15))})
    clone.write({"README": "Mine.\n"} if seed % 2 else {})
    for place, name in enumerate("abcde"):
        commands = [f"{command(chance, name, number)}; echo {number}" for number in range(4)]
        after = [each for each in "abcde"[:place] if chance.random() < 0.5]
        plan.append(agents.step(name, *commands, after=after))
    job = agents.run(clone.folder, *plan)
    made = agents.branch(job)
    agents.cluster.client.apply(job.id)
    assert clone.sh("git add -A; git write-tree") == clone.sh("git rev-parse work^{tree}")
    assert "Bring in the job's other changes" not in clone.log()
    by_user = [each.author == "User" for each in made.commits]
    assert by_user == [bool(seed % 2), *[False] * (len(by_user) - 1)]
    assert all("README" not in paths for paths in clone.changes()[seed % 2 :])
