"""`apply --branch`: what reaches the branch, and that nothing else is touched."""

import pytest

from chordal import InputError, StateError
from harness.files import git
from harness.files.git import Clone, commit
from harness.model import call

TEAM, CODE = git.TEAM, git.CODE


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
    assert clone.sh("git log -1 --format=%b work~2").startswith(f"Why.\n\nChordal-Job: {job.id}")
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
    resolve = "git status --short; echo six >> app.py; git commit -qam Early;"
    resolve += "sed -i '/^[<=>]/d' app.py; git commit -qam 'Keep both'"
    agents.branch(agents.run(clone.folder, *sides, agents.step("c", resolve, after=["a", "b"])))
    assert (clone.log(), agents.said["c"]) == (
        ["Do a", "Do b", "Keep both"],
        ["The command printed nothing."],
    )
    assert "<<<" not in clone.sh("git log -p work")
    assert clone.sh("git show work:app.py") == "one\ntwo\na\nb\nfour\nfive\nsix"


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
    assert (job.subtasks[0].dropped_branches, "HEAD: side." in job.warnings[0]) == (
        ["side"],
        True,
    )
    assert agents.branch(job).commits == []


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


@pytest.mark.parametrize(
    ("stray", "back", "why"),
    [
        (f"git checkout -qb docs base; {commit('b')}", "git merge --no-edit main", "in a, notes"),
        ("git reset -q --hard base", "git reset -q --hard ORIG_HEAD", "in a, notes"),
        ("git bisect start HEAD base^", "git bisect reset", "would undo earlier work"),
        (
            "git reset -q --hard base; git checkout ORIG_HEAD a",
            "git reset --hard ORIG_HEAD",
            "in notes",
        ),
        (
            f"{commit('a', 'Two')}; {commit('a', 'Three')}; git revert HEAD^",
            "git revert --abort; git revert --no-edit HEAD HEAD^",
            "markers are still in a",
        ),
        (
            f"git checkout -qb x HEAD^; {commit('a', 'Other')}; git rebase main",
            "git rebase --skip",
            "rebase is unfinished",
        ),
    ],
)
def test_an_agent_cannot_finish_where_git_has_taken_earlier_work_away(
    agents, clone, stray, back, why
):
    clone.commit("Go on", {"README": "More.\n"})
    clone.write({"notes": "Mine.\n"})
    first = agents.step("first", "sed -i s/one/1/ app.py; " + commit("a"))
    second = agents.step(
        "second", lambda: back if "failed" in agents.prompts["second"] else stray, after=["first"]
    )
    job = agents.run(clone.folder, first, second)
    told = agents.prompts["second"].partition("The last attempt at this failed: ")[2]
    assert (job.subtasks[1].attempts, why in told.replace("app.py, ", "")) == (2, True)
    agents.branch(job)
    assert clone.sh("git show work:notes work:a; git show work:app.py | head -1") == "Mine.\na\n1"


@pytest.mark.parametrize(
    ("rewrite", "changes"),
    [
        ("git rm -q junk; git commit -q --amend", [["app.py", "helper"]]),
        ("sed -i /DEBUG/d app.py; git commit -qa --amend", [["app.py", "helper", "junk"]]),
        (
            "git mv helper util; git reset -q --soft base; git commit -q",
            [["app.py", "junk", "util"]],
        ),
        (
            "echo junk > .gitignore; git rm -q --cached junk; git add .; git commit -q --amend",
            [[".gitignore", "app.py", "helper"]],
        ),
        ("git rm -q junk helper; sed -i /DEBUG/d app.py; git commit -qa --amend", [["app.py"]]),
    ],
)
def test_an_amend_or_a_squash_may_take_things_out(agents, clone, rewrite, changes):
    first = "sed -i s/one/1/ app.py; echo DEBUG >> app.py; seq 99 > junk; " + commit("helper")
    second = agents.step("second", f"{rewrite} -m Better", after=["first"])
    agents.branch(agents.run(clone.folder, agents.step("first", first), second))
    assert (clone.log(), clone.changes()) == (["Better"], changes)


def test_an_agent_that_rewrites_the_users_commits_is_told_that_they_stay(agents, clone):
    clone.commit("WIP", {"README": "More.\n"})
    job = agents.run(
        clone.folder, agents.step("code", "git reset -q --soft HEAD^; git commit -qm Tidy")
    )
    assert ("does not rewrite them" in agents.said["code"][0], agents.branch(job).commits) == (
        True,
        [],
    )


def test_a_branch_that_was_squashed_in_is_not_called_lost(agents, clone):
    squash = f"git switch -qc side; {commit('a')}; git switch -q main;"
    squash += "git merge --squash side; git commit -qm All"
    assert agents.run(clone.folder, agents.step("code", squash)).warnings == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("git rm -q --cached $F; git commit -qm Forget", "true"),
        ("git rm -q --cached $F", "true"),
        ("git rm -q --cached $F; git commit -qm Forget", "git commit -q --amend -m Better"),
    ],
)
@pytest.mark.parametrize("path", [".DS_Store", "__pycache__/a.pyc"])
def test_a_file_stays_untracked_however_that_was_done(agents, clone, path, first, second):
    clone.commit("Oops", {path: "1"})
    plan = (
        agents.step("first", f"F={path}; {first}"),
        agents.step("second", second, after=["first"]),
    )
    job = agents.run(clone.folder, *plan)
    clone.commit("Meanwhile", {"README": "New.\n"})
    agents.branch(agents.run(clone.folder, agents.step("idle"), follow=job.id))
    assert clone.changes() == [[path]]


def test_work_that_is_left_in_the_stash_is_named(agents, clone):
    job = agents.run(clone.folder, agents.step("code", "touch a; git stash -qu"))
    assert "does not lead to HEAD: stash." in job.warnings[0]


def test_a_file_that_git_is_told_to_forget_stays_untracked_but_is_not_deleted(agents, clone):
    clone.commit("Add both", {"local.cfg": "1", "mine.cfg": "2"})
    clone.sh("echo mine.cfg > .gitignore; git rm -q --cached mine.cfg")
    forget = "echo local.cfg >> .gitignore; git rm -q --cached local.cfg; git commit -qam Forget"
    later = agents.step(
        "later", f"git status --short; echo 3 > local.cfg; {commit('a')}", after=["code"]
    )
    job = agents.run(clone.folder, agents.step("code", forget), later)
    agents.branch(job)
    assert clone.changes() == [[".gitignore", "mine.cfg"], [".gitignore", "local.cfg"], ["a"]]
    agents.cluster.client.apply(job.id)
    assert (agents.said["later"], clone.sh("cat local.cfg")) == (
        ["The command printed nothing."],
        "3",
    )


def test_what_the_users_git_ignores_from_outside_the_folder_is_left_off(agents, clone):
    clone.commit("Add", {".gitignore": "dist/\n", "web/.gitignore": "*.log\n", "web/a": ""})
    clone.write({".git/info/exclude": ".idea\n"})
    on_purpose = call("Write", file_path="kept.log", content="1")
    step = agents.step("code", "mkdir dist; touch dist/b .idea c", on_purpose)
    made = agents.branch(agents.run(clone.folder / "web", step))
    assert (clone.changes(), made.warnings[0].endswith(": .idea, dist/b.")) == (
        [["web/c", "web/kept.log"]],
        True,
    )


def test_an_agents_second_work_tree_is_not_merged(agents, clone):
    there = f"git worktree add -q .trees/fix; (cd .trees/fix; {commit('a')}); git merge -q fix"
    agents.branch(agents.run(clone.folder, agents.step("code", there)))
    assert clone.changes() == [["a"]]


def test_a_subtask_with_files_may_revert_a_commit_that_has_others_too(agents, clone):
    clone.commit("Edit all", {"app.py": "new\n", "README": "New.\n", "added": ""})
    step = agents.step("code", "git revert --no-edit HEAD", files=["app.py"])
    agents.branch(agents.run(clone.folder, step))
    assert (len(clone.log()), clone.sh("git diff main^ work")) == (1, "")


def test_of_too_many_commits_the_earliest_become_the_first(agents, clone):
    many = "for n in $(seq 202); do echo $n > f$n; git add .; git commit -qm $n; done"
    agents.branch(agents.run(clone.folder, agents.step("code", many)))
    assert clone.log() == [str(number) for number in range(3, 203)]
    assert clone.sh("git diff --name-only main work~199") == "f1\nf2\nf3"
