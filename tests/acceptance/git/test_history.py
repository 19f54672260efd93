"""What git shows in the sandbox, and what it must never show."""

import json
import os

import pytest

from chordal import InputError
from chordal.files.git import history
from harness import skips
from harness.files import git
from harness.files.git import Clone

TEAM, CODE = git.TEAM, git.CODE
EVERY_OBJECT = "git cat-file --batch-all-objects --batch | strings"
FSCK = "git fsck --no-dangling --no-progress"


def test_log_blame_show_and_describe_are_the_users_own(agents, clone):
    clone.sh("git tag -a v1 -m 'Version 1' && git checkout -qb side")
    clone.commit("Say more", {"README": "Hello.\nMore.\n"})
    clone.sh("git checkout -q main")
    clone.commit("Count on", {"app.py": "one\n2\nthree\nfour\nfive\n"})
    clone.sh("git merge -q --no-edit side")
    commands = ["git log --graph -p", "git blame app.py", "git show HEAD^:README", "git describe"]
    *seen, base, status, fsck = agents.see(
        clone.folder, *commands, "git rev-parse base", "git status --short", FSCK
    )
    assert seen == [clone.sh(each) for each in commands]
    assert (base, status, fsck) == (clone.sh("git rev-parse HEAD"), "", "")
    assert agents.cluster.client.status(agents.cluster.client.jobs()[0].id).base == base
    assert "with all its history" in agents.prompts["look"]


def test_a_reviewer_sees_the_coders_work_with_git_and_is_told_so(agents, clone):
    coder = agents.step("code", "sed -i s/two/2/ app.py", instruction="Do code. PRIVATE")
    commands = "git diff base", "git log --format=%B", "git status --short --branch"
    agents.run(clone.folder, coder, agents.step("review", *commands, after=["code"]))
    diff, log, status = agents.said["review"]
    assert ("-two\n+2" in diff, status) == (True, "## main")
    assert log.split("\n\n") == ['The work of the subtask "code"', "Start"]
    assert "`git diff base` shows" in agents.prompts["review"]
    assert "`git diff base`" not in agents.prompts["code"]


def test_with_no_repository_base_is_the_files_as_given(agents, tmp_path):
    (tmp_path / "app.py").write_text("old\n")
    review = agents.step("review", "git diff base --stat", after=["code"])
    job = agents.run(tmp_path, agents.step("code", "echo new > app.py"), review)
    assert (job.base, "app.py | 2 +-" in agents.said["review"][0]) == (None, True)


def test_no_remote_hook_config_stash_or_other_branch_arrives(agents, clone):
    clone.sh("git checkout -qb other")
    clone.commit("SECRET plan", {"plan": "SECRET"})
    clone.sh("git checkout -q main; echo SECRET > README; git stash -q; git notes add -m SECRET")
    clone.sh("git remote add origin https://me:SECRET@example.com/a; git config alias.x SECRET")
    clone.write({".git/hooks/pre-commit": "SECRET", ".git/info/exclude": "SECRET"})
    [seen] = agents.see(
        clone.folder, f"{EVERY_OBJECT}; grep -r '' .git /git-objects; git config -l"
    )
    assert "Hello." in seen and "SECRET" not in seen


@pytest.mark.parametrize(
    "leak",
    [
        "echo K=SECRET > .env; save",
        "echo K=SECRET > .env; save; git rm -q .env; save",
        "mkdir -p 'a b/.ssh'; echo SECRET > 'a b/.ssh/key'; save; rm -r 'a b'; save",
        "echo SECRET1 > keys; save; echo SECRET2 > keys; save; git mv keys prod.env; save",
        "echo SECRET > .env; save; mv .env old; save; echo SECRET2 >> old; save; rm old; save",
        "echo SECRET > README; cp README .env; save; echo Hello. > README; save",
        "printf 'HOST=example.com\\nK=SECRET\\n' > .env; save; git mv .env .env.example; "
        "echo A=1 >> .env.example; save; echo K= > .env.example; save",
        "mkdir api; touch api/a; echo SECRET > api/bak; save; mv api/bak api/.env; "
        "echo .env > .gitignore; save",
        "echo SECRET > keys; save; mv keys .env; echo .env > .gitignore; save",
        "echo SECRET > db.yml; save; git rm -q --cached db.yml; echo db.yml > .gitignore; save",
        "git checkout -qb side; echo SECRET > .npmrc; save; rm .npmrc; save; git tag -a v1 -m One;"
        "git checkout -q main; git merge -q --no-ff --no-edit side",
    ],
)
def test_a_credential_files_content_never_arrives(agents, clone, leak):
    first = clone.sh("git rev-parse HEAD")
    clone.sh("save() { git add -A; git commit -qm Save; }; " + leak)
    clone.commit("Go on", {"app.py": "new\n"})
    log = "git log --topo-order --format='%an %ad %s'"
    commands = EVERY_OBJECT, log, "git rev-list --max-parents=0 base", f"git status --short; {FSCK}"
    objects, *seen = agents.see(clone.folder, *commands)
    assert "five" in objects and "SECRET" not in objects
    assert seen == [clone.sh(log), first, ""]


def test_a_template_stays_although_a_credential_file_is_a_copy_of_it(agents, clone):
    clone.commit("Add both", {".env": "KEY=\n", ".env.example": "KEY=\n"})
    seen = agents.see(clone.folder, "git show --name-only --format=", "git status --short")
    assert seen == [".env.example", ""]


def test_a_folder_of_a_repository_gets_only_its_own_history(agents, clone):
    clone.commit("Add both", {"web/app/page": "old\n", "payroll": "SECRET"})
    clone.commit("SECRET raise", {"payroll": "SECRET 2"})
    clone.commit("Edit the page", {"web/app/page": "new\n"})
    clone.commit("SECRET again", {"payroll": "SECRET 3"})
    clone.write({"payroll": "SECRET 4"})
    commands = EVERY_OBJECT, "git log --format=%s -- page", "git status --short; echo 3 > page"
    job = agents.run(clone.folder / "web/app", agents.step("edit", *commands))
    objects, log, status = agents.said["edit"]
    assert ("SECRET" in objects, log, "nothing" in status) == (
        False,
        "Edit the page\nAdd both",
        True,
    )
    agents.branch(job)
    assert clone.changes() == [["web/app/page"]]


def test_a_folder_that_only_lies_below_a_repository_has_no_base(agents, clone):
    clone.write({"scratch/notes": "new\n"})
    job = agents.run(clone.folder / "scratch", agents.step("look", EVERY_OBJECT))
    assert (job.base, "Hello." in agents.said["look"][0]) == (None, False)


def test_a_long_history_is_cut_and_both_the_agent_and_the_user_are_told(agents, clone, monkeypatch):
    monkeypatch.setattr(history, "DEPTHS", (3,))
    clone.sh(
        "git checkout -qb old; GIT_COMMITTER_DATE='2001-01-01 0:0' git commit -qm Old --allow-empty"
    )
    clone.sh("git checkout -q main")
    for number in range(5):
        clone.commit(f"Edit {number}", {"README": f"{number}\n"})
    clone.sh("git merge -q --no-edit old")
    job = agents.run(
        clone.folder, agents.step("look", "git log --format=%s", f"{FSCK}; git blame README")
    )
    log, blame = agents.said["look"]
    assert log.splitlines() == ["Merge branch 'old'", "Edit 4", "Edit 3", "Old"]
    assert blame == clone.sh("git blame README")
    assert job.warnings == ["Agents see only the last 4 commits of git's history."]
    assert "cut after 4 commits" in agents.prompts["look"]


def test_a_history_that_is_too_large_is_cut_further(agents, clone, monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 50_000)
    clone.commit("Add a video", {"video": os.urandom(100_000)})
    clone.sh("git rm -q video; git commit -qm 'Remove it'")
    assert agents.see(clone.folder, "git log --format=%s") == ["Remove it"]


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_gives_what_it_has_and_fetches_nothing(agents, clone, option):
    clone.commit("Edit", {"README": "New.\n"})
    clone.sh(f"git config uploadpack.allowFilter true; git clone -q {option} file://$PWD ../part")
    part = clone.folder.with_name("part")
    objects = sorted(part.glob(".git/objects/*/*"))
    job = agents.run(part, agents.step("look", f"git log --format=%s; {FSCK}; echo 1 > README"))
    assert (agents.said["look"], len(job.warnings)) == (["Edit"], 1)
    assert sorted(part.glob(".git/objects/*/*")) == objects
    assert len(agents.branch(job).commits) == 1


def test_history_and_files_are_stored_once(agents, clone):
    def stored():
        redis = agents.cluster.redis.client
        return sum(
            redis.strlen(key) for key in redis.scan_iter("*blob:*") if redis.type(key) == b"string"
        )

    for number in range(2):
        clone.commit(f"Edit {number}", {"data": os.urandom(300_000)})
    before = stored()
    for number in range(3):
        clone.write({"README": f"Draft {number}\n"})
        assert agents.see(clone.folder, "git show base^:data | wc -c") == ["300000"]
        assert 600_000 < stored() - before < 620_000


def test_uncommitted_work_arrives_as_the_users_own(agents, clone):
    clone.write({"app.py": "mine\n", "new.py": "mine\n"})
    clone.sh("rm README")
    commands = (
        "ls",
        "git status --short",
        "git show --name-status --format=%an",
        "git diff submitted",
    )
    listing, status, shown, since = agents.see(clone.folder, *commands)
    assert (listing, status, since) == ("app.py\nnew.py", "", "")
    assert shown == "The user\n\nD\tREADME\nM\tapp.py\nA\tnew.py"
    assert "user's own unfinished work" in agents.prompts["look"]


def test_a_ref_gives_that_commits_files_and_not_the_working_trees(agents, clone):
    first = clone.commit("Add more", {".env": "SECRET", "build/kept": "1", "run": "#!/bin/sh"})
    clone.commit("Edit", {"README": "Later.\n"})
    clone.write({"new.py": "", "app.py": "mine\n"})
    before = clone.state()
    step = agents.step("edit", "cat README; ls -A; git log --format=%s; echo 1 > run")
    job = agents.run(clone.folder, step, ref="main~1")
    assert agents.said["edit"] == ["Hello.\n.git\nREADME\napp.py\nbuild\nrun\nAdd more\nStart"]
    assert (job.base, job.left_out, clone.state()) == (first, [".env"], before)
    agents.branch(job)
    assert (clone.sh("git rev-parse work^"), clone.changes()) == (first, [["run"]])


@pytest.mark.parametrize("ref", ["mian", "--all", "", "main..main", "^main", "HEAD:README"])
def test_a_ref_that_names_no_commit_is_refused(running, clone, ref):
    with pytest.raises(InputError, match="has no commit"):
        running.submit(workspace=clone.folder, ref=ref)


def test_a_ref_needs_a_workspace_in_a_repository(running, tmp_path):
    assert "needs a workspace" in running.cli("submit", "Go", "--ref", "main").stderr
    ran = running.cli("submit", "Go", "--workspace", tmp_path, "--ref", "main")
    assert (ran.status, "needs a git repository" in ran.stderr) == (2, True)


def test_a_subtask_with_files_has_a_clean_status_and_its_commit_deletes_nothing(agents, clone):
    commands = "ls; git status --short; git log --format=%s", "echo 1 > app.py; git stash -q; ls"
    done = "git stash pop -q && git add -A && git commit -qm Edit"
    agents.branch(agents.run(clone.folder, agents.step("edit", *commands, done, files=["app.py"])))
    assert agents.said["edit"][:2] == ["app.py\nStart", "app.py"]
    assert (clone.log(), clone.changes()) == (["Edit"], [["app.py"]])


def test_with_no_history_git_knows_only_the_files_that_a_subtask_was_given(agents, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"invoice {name}")
    agents.run(tmp_path, agents.step("look", EVERY_OBJECT, files=["a"]))
    assert [f"invoice {name}" in agents.said["look"][0] for name in "ab"] == [True, False]


def test_the_jobs_check_has_the_history_and_the_work(agents, clone):
    check = 'test "$(git log --format=%s | tail -1) $(git diff base --name-only)" = "Start README"'
    agents.run(clone.folder, agents.step("edit", "echo 1 > README"), check=check)
    job = agents.cluster.run(plan=[agents.step("idle")], workspace=clone.folder, check=check)
    assert job.state == "failed"


def test_a_command_cannot_change_the_history_that_other_subtasks_share(agents, clone):
    harm = (
        "chmod -R u+w /git-objects; for f in /git-objects/pack/*; do echo > $f; done; rm -rf .git/*"
    )
    look = agents.step("look", "git log --format=%s", after=["harm"])
    agents.run(clone.folder, agents.step("harm", harm), look)
    assert ("Read-only" in agents.said["harm"][0], agents.said["look"]) == (True, ["Start"])


@pytest.mark.parametrize("name", ["objects/info/alternates", "objects/info", "index", "config"])
def test_a_link_in_the_sandboxs_repository_leads_nowhere_outside(agents, clone, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    (outside / "alternates").write_text("Mine.")
    target = outside if name == "objects/info" else outside / "alternates"
    agents.see(clone.folder, f"rm -r .git/{name}; ln -s {target} .git/{name}", "git status")
    assert [each.read_text() for each in outside.iterdir()] == ["Mine."]


def test_the_sandboxs_repository_can_be_cloned(agents, clone):
    assert agents.see(clone.folder, "git clone -q . /tmp/copy; cat /tmp/copy/README") == ["Hello."]


def test_an_evals_case_has_a_history_only_if_it_names_a_ref(agents, clone, tmp_path):
    plan = [agents.step("look", "git log --format=%s")]
    case = {
        "name": "fix",
        "plan": plan,
        "workspace": str(clone.folder),
        "expect": {"state": "done"},
    }
    for more, has_history in [({}, False), ({"ref": "HEAD"}, True)]:
        (cases := tmp_path / "cases.json").write_text(json.dumps([case | more]))
        assert agents.cluster.cli("eval", cases).status == 0
        assert (agents.said["look"] == ["Start"]) == has_history


def test_a_sha256_repository_and_a_linked_work_tree_work(agents, tmp_path):
    clone = Clone(tmp_path / "project", "--object-format=sha256")
    first = clone.commit("Start", {"a": "1\n"})
    clone.sh("git worktree add -q --detach ../linked")
    step = agents.step("edit", "git rev-parse base; echo 2 > a; git commit -qam Edit")
    agents.branch(agents.run(tmp_path / "linked", step))
    assert (agents.said["edit"], clone.log()) == ([first], ["Edit"])


def test_a_folders_history_has_its_tags_and_no_credential_from_above_it(agents, clone):
    clone.commit("Add", {"web/settings": "SECRET", "web/page": ""})
    clone.sh("git mv web/settings .env; git commit -qm Move")
    clone.commit("Elsewhere", {"README": "New.\n"})
    clone.sh("git tag -a v1 -m One")
    objects, described = agents.see(clone.folder / "web", EVERY_OBJECT, f"{FSCK}; git describe")
    assert ("SECRET" in objects, described) == (False, "v1")


def test_where_ids_differ_an_agent_can_find_the_users_and_a_revert_names_it(agents, clone):
    clone.commit("Configure", {".npmrc": "engine-strict=true"})
    bad = clone.commit("Break", {"README": "Broken.\n"})
    clone.sh("git tag -a v1 -m One")
    revert = (
        f"git describe; git revert --no-edit $(git log --format=%H --grep {bad[:7]}) >/dev/null"
    )
    agents.branch(agents.run(clone.folder, agents.step("code", revert)))
    assert (agents.said["code"], "`Original-Commit`" in agents.prompts["code"]) == (["v1"], True)
    assert clone.sh("git log -1 --format=%b work").startswith(f"This reverts commit {bad}.\n")


def test_an_unfinished_merge_of_the_users_is_named(agents, clone):
    clone.sh("git switch -qc side; touch a; git add a; git commit -qm A; git switch -q main")
    clone.sh("git merge -q --no-ff --no-commit side")
    assert "merge is unfinished" in agents.run(clone.folder, agents.step("idle")).warnings[0]


@pytest.mark.skipif(os.getuid() != 0, reason=f"{skips.NOT_THIS_PLATFORM}: chown needs root")
def test_another_users_repository_is_refused_in_gits_own_words(agents, clone, monkeypatch):
    for name, value in git.ALONE.items():
        monkeypatch.setenv(name, value)
    clone.sh("chown -R 12345 .")
    job = agents.run(clone.folder, agents.step("idle"))
    assert (job.base, "safe.directory" in job.warnings[0]) == (None, True)
    with pytest.raises(InputError, match=r"safe\.directory"):
        agents.run(clone.folder, agents.step("idle"), ref="HEAD")
