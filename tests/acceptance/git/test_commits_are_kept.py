"""Commits outlast crashes and waits, and pass to sub-teams, redos and later jobs."""

import pytest

from harness.files import git
from harness.files.git import Agents, commit
from harness.model import call, delegate, finish, steps
from harness.waiting import until

TEAM = f"{git.TEAM}  below: {{team: below}}\n  cached: {{tools: [Bash], cache: true}}\n"
CODE = git.CODE
FILES = {"below/team.yaml": "name: below\nworkers:\n  coder: {tools: [Bash]}\n"}


def test_commits_outlast_a_crash_and_are_made_once(cluster, model, clone):
    cluster.team(git.TEAM, CODE)
    agents, gate, reached = Agents(cluster, model), model.gate(), []

    def hang_once():
        reached.append(True)
        if len(reached) == 1:
            gate.wait()
        return commit("c")

    _, worker = cluster.start()
    plan = [
        agents.step("first", commit("a")),
        agents.step("code", commit("b"), hang_once, "git log --format=%s", after=["first"]),
    ]
    job = cluster.submit(plan=plan, workspace=clone.folder)
    until(lambda: reached)
    worker.kill(with_children=True)
    cluster.worker()
    agents.branch(done := cluster.wait(job))
    assert (done.subtasks[1].crashes, agents.said["code"][2]) == (1, "Add c\nAdd b\nAdd a\nStart")
    assert clone.log() == ["Add a", "Add b", "Add c"]


def test_commits_are_kept_if_no_command_runs_after_a_wait(agents, clone):
    job = agents.cluster.run(
        plan=[agents.step("code", commit("a"), call("ask"))], workspace=clone.folder
    )
    agents.cluster.client.approve(job.requests[0].id)
    agents.branch(agents.cluster.wait(job.id))
    assert clone.log() == ["Add a"]


@pytest.mark.parametrize(("after", "log"), [([], ["Add b"]), (["code"], ["Add a", "Add b"])])
def test_a_redo_keeps_the_earlier_commits_only_if_it_goes_on_from_them(
    cluster, model, clone, after, log
):
    cluster.team("name: coders\nworkers:\n  coder: {tools: [Bash]}\n")
    agents = Agents(cluster, model)
    redo = agents.step("again", commit("b"), redo="code", after=after)
    model.supervisor = steps(delegate(agents.step("code", commit("a"))), delegate(redo), finish())
    cluster.start()
    agents.branch(cluster.run(workspace=clone.folder))
    assert clone.log() == log
    assert "Its git commits: 'Add a'" in model.by_supervisor[1].last
    assert "The job makes no branch" in model.by_supervisor[0].prompt


def test_with_no_sandbox_git_works_too(cluster, model, clone):
    cluster.team(f"{git.TEAM}sandbox: {{enabled: false}}\n", CODE)
    cluster.start()
    agents = Agents(cluster, model)
    agents.branch(
        agents.run(clone.folder, agents.step("code", f"{commit('a')}; git log --format=%s"))
    )
    assert (agents.said["code"], clone.changes()) == (["Add a\nStart"], [["a"]])


def test_a_sub_team_sees_the_earlier_commits_and_hands_back_its_own(agents, model, clone):
    inner = (
        agents.step("inner", f"git log --format=%s; {commit('b')}"),
        agents.step("plain", "touch c"),
    )
    model.supervisor = steps(delegate(*inner), finish())
    below = agents.step("below", worker="below", after=["code"])
    agents.branch(agents.run(clone.folder, agents.step("code", commit("a")), below))
    assert (agents.said["inner"], clone.log()) == (["Add a\nStart"], ["Add a", "Add b", "Do plain"])


@pytest.mark.parametrize("same_folder", [False, True])
@pytest.mark.parametrize("how", ["follow", "thread"])
def test_a_later_job_goes_on_from_the_earlier_ones_commits(agents, clone, how, same_folder):
    thread = {"thread": f"talk-{same_folder}"} if how == "thread" else {}
    first = agents.run(clone.folder, agents.step("first", commit("a")), **thread)
    if same_folder:
        clone.commit("Meanwhile", {"README": "New.\n"})
    step = agents.step("second", f"{commit('b')}; git log --format=%s base..")
    second = agents.run(
        clone.folder if same_folder else None, step, **thread or {"follow": first.id}
    )
    agents.cluster.client.delete(first.id)
    agents.branch(second)
    assert (agents.said["second"], clone.log()) == (["Add b\nAdd a"], ["Add a", "Add b"])
    assert second.base == clone.sh("git rev-parse main") == clone.sh("git rev-parse work~2")


def test_a_follow_up_on_the_new_branch_repeats_none_of_its_commits(agents, clone):
    first = agents.run(clone.folder, agents.step("first", commit("a"), commit("a", "Again")))
    agents.branch(first)
    clone.sh("git switch -q work")
    agents.branch(
        agents.run(clone.folder, agents.step("second", commit("b")), follow=first.id), "more"
    )
    assert clone.log("more") == ["Add a", "Again", "Add b"]


def test_a_fork_and_a_cached_result_keep_their_commits(agents, model, clone):
    plan = agents.step("first", commit("a"), worker="cached"), agents.step("second", commit("b"))
    agents.run(clone.folder, *plan)
    job = agents.run(clone.folder, *plan)
    agents.step("second", commit("c"))
    agents.branch(agents.cluster.wait(agents.cluster.client.fork(job.id, redo=["second"]).id))
    assert (job.subtasks[0].cached, clone.log()) == (True, ["Add a", "Add c"])
    for only_in_history in ("git commit -q --allow-empty -m Empty", "git tag v2"):
        clone.sh(only_in_history)
        assert not agents.run(clone.folder, plan[0]).subtasks[0].cached


@pytest.mark.parametrize("how", ["follow", "thread", "ref"])
@pytest.mark.parametrize(
    "edit",
    [
        "git switch -q work; git revert --no-edit HEAD",
        "git switch -q work; echo Mine > a; git commit -qa --amend --no-edit",
        "git merge -q --squash work; git commit -q --no-edit; git rm -q a; git commit -qm Drop",
    ],
)
def test_a_later_job_keeps_what_the_user_has_since_done_with_the_branch(agents, clone, edit, how):
    thread = {"thread": clone.folder.parent.name} if how == "thread" else {}
    first = agents.run(clone.folder, agents.step("first", commit("a")), **thread)
    agents.branch(first)
    mine = clone.sh(f"({edit}) >&2; git rev-parse HEAD")
    later = thread or {"follow": first.id, "ref": mine if how == "ref" else None}
    job = agents.run(clone.folder, agents.step("second", commit("b")), **later)
    assert [each.path for each in agents.branch(job, "more").files] == ["b"]
    assert clone.sh("git rev-parse more^") == mine


@pytest.mark.parametrize("same_folder", [False, True])
def test_a_follow_ups_branch_extends_the_first_jobs(agents, clone, monkeypatch, same_folder):
    clone.write({"README": "Mine.\n"})
    first = agents.run(
        clone.folder,
        agents.step("first", commit("a"), "git rm -q a; git commit -qm Undo; touch rest"),
    )
    agents.branch(first)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2040-01-01T00:00:00")
    agents.branch(
        agents.run(
            clone.folder if same_folder else None, agents.step("second", "touch b"), follow=first.id
        ),
        "more",
    )
    assert clone.sh("git rev-parse more^") == clone.sh("git rev-parse work")


@pytest.mark.parametrize(
    ("begin", "end", "changes"),
    [
        ("touch a; git add a", "git commit -qm End", [["a"]]),
        ("git mv README a", "git commit -qm End", [["a"]]),
        (
            f"git switch -qc side; {commit('a', 'One')}; git switch -q main; {commit('a', 'Two')};"
            "git rebase side",
            "echo Both > a; git add a; git rebase --continue",
            [["a"], ["a"]],
        ),
    ],
)
def test_the_index_and_a_rebase_outlast_a_wait(agents, clone, begin, end, changes):
    plan = [agents.step("code", begin, call("ask"), end)]
    job = agents.cluster.run(plan=plan, workspace=clone.folder)
    agents.cluster.client.approve(job.requests[0].id)
    agents.branch(agents.cluster.wait(job.id))
    assert (clone.changes(), "left uncommitted" in "".join(clone.log())) == (changes, False)


def test_the_supervisor_is_not_shown_a_private_workers_commit_that_a_redo_keeps(
    cluster, model, clone
):
    cluster.team(
        "name: t\nworkers:\n  coder: {tools: [Bash]}\n  hidden: {tools: [Bash], evidence: false}"
    )
    agents = Agents(cluster, model)
    first = agents.step("code", commit("a", "PRIVATE"), worker="hidden")
    redo = agents.step("again", commit("b"), redo="code", after=["code"])
    model.supervisor = steps(delegate(first), delegate(redo), finish())
    cluster.start()
    cluster.run(workspace=clone.folder)
    assert ["PRIVATE" in (last := model.by_supervisor[-1]).text, "'Add b'" in last.last] == [
        False,
        True,
    ]
