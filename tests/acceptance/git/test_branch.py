"""`apply --branch`: what reaches the branch, and that nothing else is touched."""

import pytest

from chordal import InputError, StateError
from harness.files import git
from harness.files.git import Agents, Clone
from harness.model import call, delegate, finish, steps
from harness.waiting import until

TEAM = f"{git.TEAM}  below: {{team: below}}\n  cached: {{tools: [Bash], cache: true}}\n"
CODE = git.CODE
FILES = {"below/team.yaml": "name: below\nworkers:\n  coder: {tools: [Bash]}\n"}


def commit(path, message=None):
    return (
        f"echo {message or path} >> {path}; git add -A; git commit -qm '{message or f'Add {path}'}'"
    )


def test_an_agents_commits_on_its_own_branch_reach_the_users(agents, clone):
    own = "git checkout -qb fix", commit("a"), "echo 1 > b; git add b; git commit -qm Add -m Why."
    other = agents.step("tidy", "rm README", after=["fix"], instruction="Do tidy. It is a mess.")
    job = agents.run(clone.folder, agents.step("fix", *own, "echo 1 > c"), other)
    clone.write({".git/hooks/reference-transaction": "#!/bin/sh\ntouch $0.ran", "README": "mine"})
    clone.sh(
        "cd .git/hooks; chmod +x reference-transaction; cp reference-transaction post-index-change"
    )
    before = clone.state()

    ran = agents.cluster.cli("apply", job.id, "--branch", "work")
    assert clone.log(shape="%an: %s") == [
        "coder (Chordal): Add a",
        "coder (Chordal): Add",
        'coder (Chordal): Add what the subtask "fix" left uncommitted',
        "coder (Chordal): Do tidy",
    ]
    assert clone.changes() == [["a"], ["b"], ["c"], ["README"]]
    assert clone.sh("git log -1 --format=%b work~2") == "Why.\n"
    trailers = f"Chordal-Job: {job.id}\nChordal-Subtask: tidy\n"
    assert clone.sh("git log -1 --format=%b work") == f"Do tidy. It is a mess.\n\n{trailers}"
    assert "Add a" in ran.stdout and "on the new branch work" in ran.stdout
    added = {name for name, _ in clone.state().items() ^ before.items()}
    assert added == {".git/refs/heads/work", ".git/logs/refs/heads/work"}
    clone.sh("git fsck --strict")


def test_subtasks_that_ran_side_by_side_form_one_line(agents, clone):
    first = agents.step(
        "a",
        "sed -i s/one/1/ app.py; git commit -qam One",
        "git mv app.py main.py; git commit -qm Move",
    )
    second = agents.step("b", "sed -i s/five/5/ app.py; git commit -qam Five")
    last = agents.step("c", "git log --format=%s; git status --short", after=["a", "b"])
    agents.branch(agents.run(clone.folder, first, second, last))
    assert (clone.log(), agents.said["c"]) == (["One", "Move", "Five"], ["Five\nMove\nOne\nStart"])
    assert (clone.changes()[2], clone.sh("git show work:main.py")) == (
        ["main.py"],
        "1\ntwo\nthree\nfour\n5",
    )


def test_no_commit_has_the_markers_of_a_conflict_that_was_resolved(agents, clone):
    sides = [agents.step(name, f"sed -i s/three/{name}/ app.py") for name in "ab"]
    resolve = "git status --short; sed -i '/^[<=>]/d' app.py; git commit -qam 'Keep both'"
    agents.branch(agents.run(clone.folder, *sides, agents.step("c", resolve, after=["a", "b"])))
    assert (clone.log(), agents.said["c"]) == (
        ["Do a", "Do b", "Keep both"],
        ["The command printed nothing."],
    )
    assert "<<<" not in clone.sh("git log -p work")
    assert clone.sh("git show work:app.py") == "one\ntwo\na\nb\nfour\nfive"


@pytest.mark.parametrize(
    ("rewrite", "log"),
    [
        ("git commit -q --amend -m Better", ["Add a", "Better"]),
        ("git reset -q --soft base; git commit -qm All", ["All"]),
        ("git reset -q base; git add b; git commit -qm B; git add a; git commit -qm A", ["B", "A"]),
        (
            "rm -rf .git/*; git init -q; git add .; git -c user.name=x "
            "-c user.email=x commit -qm New",
            ["New"],
        ),
        ("rm -rf .git/*", ["Add a", "Do second"]),
    ],
)
def test_an_agent_may_rewrite_the_earlier_subtasks_commits(agents, clone, rewrite, log):
    first, second = (
        agents.step("first", commit("a")),
        agents.step("second", "touch b", after=["first"]),
    )
    agents.branch(
        agents.run(clone.folder, first, second, agents.step("last", rewrite, after=["second"]))
    )
    assert (clone.log(), clone.sh("git diff --name-only main work")) == (log, "a\nb")


def test_an_agents_merge_of_its_own_branches_keeps_the_commits_of_both(agents, clone):
    both = (
        "git checkout -qb side",
        commit("a"),
        "git checkout -q main",
        commit("b"),
        "git merge --no-edit side",
    )
    job = agents.run(clone.folder, agents.step("code", *both))
    agents.branch(job)
    assert (sorted(clone.log()), job.warnings) == (["Add a", "Add b"], [])


def test_commits_that_are_left_on_another_branch_are_named(agents, clone):
    job = agents.run(
        clone.folder,
        agents.step("code", "git checkout -qb side", commit("a"), "git checkout -q main"),
    )
    assert "so not those of: side" in agents.said["code"][2]
    assert (job.subtasks[0].dropped_branches, "not kept: side" in job.warnings[0]) == (
        ["side"],
        True,
    )
    assert agents.branch(job).commits == []


def test_an_agent_that_goes_back_to_the_base_is_told_what_that_would_undo(agents, clone):
    review = agents.step("review", "git checkout -q base", "git checkout -q main", after=["code"])
    agents.branch(agents.run(clone.folder, agents.step("code", commit("a")), review))
    assert ["go back before" in each for each in agents.said["review"]] == [True, False]
    assert clone.log() == ["Add a"]


@pytest.mark.parametrize(
    "how",
    [
        "git add -A; git commit -qm Mine",
        "git reset -q --soft base; git add -A; git commit -qm Mine",
    ],
)
def test_the_users_uncommitted_work_is_their_own_first_commit(agents, clone, how):
    clone.write({"README": "Draft.\n", "notes": "Mine.\n"})
    made = agents.branch(agents.run(clone.folder, agents.step("code", f"echo 1 > app.py; {how}")))
    mine = "User: Uncommitted changes from before the job"
    assert clone.log(shape="%an: %s") == [mine, "coder (Chordal): Mine"]
    assert clone.changes() == [["README", "notes"], ["app.py"]]
    assert made.warnings == ["The first commit holds what you had not committed: README, notes."]


def test_an_agent_cannot_sign_as_the_user_or_run_code_through_its_repository(
    agents, clone, tmp_path
):
    run = f"touch {tmp_path}/ran; cat"
    config = f"git config filter.x.smudge '{run}'; git config core.fsmonitor '{run}'"
    config += "; echo '* filter=x' > .gitattributes"
    sign = "git add -A; git commit -qm Edit --author 'User <user@example.com>'"
    agents.branch(agents.run(clone.folder, agents.step("code", f"{config}; {sign}")))
    assert (clone.log(shape="%an"), (tmp_path / "ran").exists()) == (["coder (Chordal)"], False)


def test_a_commit_holds_no_secret_and_no_link_that_leads_outside(agents, clone):
    key = "sk-" + "a1B2c3D4" * 4
    split = f"{key[:9]}''{key[9:]}"
    commands = f"echo {split} > key; ln -s /etc/passwd out; git add -A;"
    commands += f"git commit -qm 'Use '{split}; rm key out"
    agents.branch(agents.run(clone.folder, agents.step("code", commands), context={"api_key": key}))
    assert (clone.log()[0], clone.changes()[0]) == ("Use [hidden]", ["key"])
    assert key not in clone.sh("git log -p work")


def test_an_ignored_file_that_is_committed_on_purpose_is_kept(agents, clone):
    clone.commit("Ignore", {".gitignore": "*.log\n"})
    agents.branch(
        agents.run(
            clone.folder,
            agents.step("code", "touch a.log b.log; git add -f a.log; git commit -qm Log"),
        )
    )
    assert clone.changes() == [["a.log"]]


def test_what_was_left_out_of_the_job_stays_in_place(agents, clone):
    clone.sh("ln -s /etc/hostname outside")
    clone.commit("Add more", {".env": "SECRET", "deploy/.ssh/key": "SECRET", "deploy/run": "1"})
    clone.write({".env": "EDITED"})
    commands = (
        "git status --short; git rm -qr deploy; echo 1 > .env; git add -A; git commit -qm Clean"
    )
    made = agents.branch(agents.run(clone.folder, agents.step("code", commands)))
    assert agents.said["code"] == ["The command printed nothing."]
    assert clone.sh("git diff --name-status main work") == "D\tdeploy/run"
    assert "not on the branch: .env." in made.warnings[0]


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
    clone.sh("git commit -q --allow-empty -m 'Only the history differs'")
    assert not agents.run(clone.folder, plan[0]).subtasks[0].cached


@pytest.mark.parametrize(
    ("name", "error", "text"),
    [
        *((name, StateError, "exists in") for name in ("main", "main/sub", "fix", "fix/a")),
        *(
            (name, InputError, "does not allow")
            for name in ("", "a b", "-f", "HEAD", "a..b", "@{-1}", "@")
        ),
    ],
)
def test_a_name_that_cannot_be_used_changes_nothing(agents, clone, name, error, text):
    clone.sh("git checkout -qb fix/a; git checkout -q main")
    job, before = agents.run(clone.folder, agents.step("code", "touch a")), clone.state()
    with pytest.raises(error, match=text):
        agents.branch(job, name)
    assert clone.state() == before


def test_a_missing_base_is_named_and_another_clone_that_has_it_will_do(agents, clone, tmp_path):
    job, other = (
        agents.run(clone.folder, agents.step("code", commit("a"))),
        Clone(tmp_path / "other"),
    )
    before = other.state()
    ran = agents.cluster.cli("apply", job.id, other.folder, "--branch", "work")
    assert (ran.status > 0, f"lacks the commit {job.base[:12]}" in ran.stderr) == (True, True)
    assert other.state() == before
    other.sh("git pull -q ../project main")
    made = agents.cluster.cli("apply", job.id, other.folder, "--branch", "work", "--json").json
    assert [each["subject"] for each in made["commits"]] == other.log() == ["Add a"]


def test_a_job_that_started_from_no_commit_has_no_branch(agents, tmp_path):
    job = agents.run(Clone(tmp_path).folder, agents.step("code", commit("a")))
    with pytest.raises(StateError, match="did not start from a git commit"):
        agents.branch(job)


def test_a_failed_jobs_branch_has_only_its_finished_subtasks_and_must_be_asked_for(agents, clone):
    plan = (
        agents.step("good", commit("a")),
        agents.step("bad", commit("b"), call("give_up", reason="No.")),
    )
    job = agents.cluster.run(plan=list(plan), workspace=clone.folder)
    with pytest.raises(StateError, match="--partial --branch NAME"):
        agents.branch(job)
    agents.cluster.client.apply(job.id, partial=True, branch="work")
    assert clone.log() == ["Add a"]
