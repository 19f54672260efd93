"""Line endings, modes, links, submodules and LFS are as in the user's clone, on both ways."""

import os
import shutil

import pytest

from harness.files import git
from harness.files.git import Clone

TEAM, CODE = git.TEAM, git.CODE
EDIT = "git status --short; printf 'b\\r\\n' >> run.bat; git stash -q; git stash pop -q"


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize(
    ("setup", "stored"),
    [
        ("echo '*.bat text eol=crlf' > .gitattributes", "a\nb\n"),
        ("git config core.autocrlf true", "a\nb\n"),
        ("echo '*.bat text' > .git/info/attributes", "a\nb\n"),
        ("git add .; git commit -qm Old; echo '* text=auto' > .gitattributes", "a\r\nb\r\n"),
        ("true", "a\r\nb\r\n"),
    ],
)
def test_a_clean_clone_with_crlf_is_clean_and_a_stash_loses_nothing(
    agents, clone, setup, stored, commits
):
    clone.write({"run.bat": "a\r\n"})
    clone.sh(setup)
    clone.commit("Add it", {})
    commands = (
        EDIT + "; git commit -qam Edit" * commits,
        "git diff base --numstat; od -An -c run.bat",
    )
    job = agents.run(clone.folder, agents.step("edit", *commands))
    assert agents.said["edit"][0] == "The command printed nothing."
    assert agents.said["edit"][1].split()[3:] == ["a", "\\r", "\\n", "b", "\\r", "\\n"]
    agents.branch(job)
    assert (clone.changes(), clone.sh("git show work:run.bat; echo")) == ([["run.bat"]], stored)
    agents.cluster.client.apply(job.id)
    assert clone.sh("git diff work") == ""


def test_a_folder_with_attributes_and_no_repository_is_clean_too(agents, tmp_path):
    (tmp_path / ".gitattributes").write_text("*.bat text eol=crlf\n")
    (tmp_path / "run.bat").write_bytes(b"a\r\n")
    assert agents.see(tmp_path, f"{EDIT}; git diff --numstat") == ["1\t0\trun.bat"]


def test_a_ref_is_checked_out_with_the_users_conversions(agents, clone):
    clone.commit("Add it", {".gitattributes": "*.bat text eol=crlf\n", "run.bat": "a\n"})
    assert agents.see(clone.folder, "git status --short; wc -c < run.bat", ref="HEAD") == ["3"]


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize("has_modes", [True, False])
def test_modes_links_and_odd_names_reach_the_branch(agents, clone, commits, has_modes):
    odd = os.fsdecode(b'-a *"\xff\n\xc3\xa9')
    clone.write({odd: "1", "tool": "1", "was-file": "1", "was-folder/a": "1"})
    clone.sh("chmod +x tool; ln -s README link")
    clone.commit("Add them", {})
    clone.sh(f"git config core.fileMode {has_modes}")
    edit = (
        "git status --short; chmod -x tool; touch new; chmod +x new; ln -sf app.py link;"
        "echo 2 >> ./-a*; rm -r was-*; mkdir was-file; touch was-file/a was-folder"
    )
    agents.branch(
        agents.run(
            clone.folder, agents.step("edit", edit + "; git add -A; git commit -qm Edit" * commits)
        )
    )
    assert agents.said["edit"] == ["The command printed nothing."]
    listed = clone.sh("git ls-tree -rz --format='%(objectmode) %(objectsize)' work").split("\0")[
        :-1
    ]
    assert clone.sh("git ls-tree -rz --name-only work").split("\0")[:-1] == [
        *(odd, "README", "app.py", "link", "new", "tool", "was-file/a", "was-folder")
    ]
    plain = ["100644 3", "100644 7", "100644 24"]
    assert listed == [*plain, "120000 6", "100755 0", "100644 1", "100644 0", "100644 0"]


@pytest.mark.parametrize("ref", [None, "HEAD"])
def test_a_submodule_stays_one_and_an_edit_inside_it_is_named(agents, clone, tmp_path, ref):
    Clone(tmp_path / "library").commit("Start", {"lib.py": "old\n"})
    for name in ("used", "unused"):
        clone.sh(f"git -c protocol.file.allow=always submodule -q add ../library {name}")
    clone.commit("Add them", {})
    clone.sh("git submodule -q deinit unused")
    Clone(clone.folder / "nested").commit("Start", {"other": "1"})
    edit = "git status --short; cat used/lib.py; echo 1 | tee used/lib.py >README;"
    edit += "git add -A; git commit -qm Edit"
    made = agents.branch(agents.run(clone.folder, agents.step("edit", edit), ref=ref))
    assert (agents.said["edit"], clone.changes()) == (["old"], [["README"]])
    assert ["not on the branch: used/lib.py." in each for each in made.warnings] == [True]


def test_a_sparse_checkout_loses_nothing(agents, clone):
    clone.commit("Add more", {"in/a": "1", "out/b": "2"})
    clone.sh("git sparse-checkout set --sparse-index in")
    edit = "git status --short; echo 3 > in/a; git add -A; git commit -qm Edit"
    agents.branch(agents.run(clone.folder, agents.step("edit", edit)))
    assert (agents.said["edit"], clone.changes()) == (["The command printed nothing."], [["in/a"]])


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="there is no git-lfs")
@pytest.mark.parametrize("ref", [None, "HEAD"])
def test_an_lfs_file_has_its_content_in_the_sandbox_and_its_pointer_in_git(agents, clone, ref):
    clone.sh("git lfs install --local --skip-repo; git lfs track '*.bin'")
    clone.commit("Add them", {"a b.bin": "large a", "c.bin": "large c"})
    clone.sh("rm -rf .git/hooks")
    look = "git status --short; git diff base; cat a*.bin; echo; git show base:c.bin | head -1"
    undo = "echo new > c.bin; git stash -q; cat c.bin; git stash pop -q"
    job = agents.run(clone.folder, agents.step("edit", look, undo, "git commit -qam Edit"), ref=ref)
    agents.branch(job)
    assert agents.said["edit"][:2] == [
        "large a\nversion https://git-lfs.github.com/spec/v1",
        "large c",
    ]
    assert (clone.changes(), (clone.folder / ".git/hooks").exists()) == ([["c.bin"]], False)
    assert clone.sh("git show work:c.bin | tail -1; git switch -q work; cat c.bin") == "size 4\nnew"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="there is no git-lfs")
def test_a_reverted_lfs_file_is_applied_with_its_content(agents, clone):
    clone.sh("git lfs install --local --skip-repo; mkdir web; cd web; git lfs track '*.bin'")
    clone.commit("Add them", {"web/a.bin": "old", "web/b.bin": "moved"})
    clone.commit("Edit", {"web/a.bin": "new"})
    edit = "git revert --no-edit HEAD >/dev/null; git mv b.bin c.bin;"
    edit += "git commit -qm Move; touch c.bin; git status -s"
    agents.cluster.client.apply(agents.run(clone.folder / "web", agents.step("edit", edit)).id)
    assert (agents.said["edit"], clone.sh("cat web/*.bin")) == (
        ["The command printed nothing."],
        "oldmoved",
    )


def test_a_file_that_git_refuses_stops_only_git_and_the_branch(agents, clone):
    harm = "echo '*.txt working-tree-encoding=UTF-16' > .gitattributes; echo plain > a.txt"
    look = agents.step("look", "cat a.txt", "git status", after=["harm"])
    job, before = (
        agents.run(clone.folder, agents.step("harm", harm), look, check="true"),
        clone.state(),
    )
    assert (agents.said["look"][0], "BOM is required" in agents.said["look"][1]) == ("plain", True)
    ran = agents.cluster.cli("apply", job.id, "--branch", "work")
    assert (ran.status > 0, "a.txt" in ran.stderr, clone.state()) == (True, True, before)


def test_line_endings_that_are_set_above_the_workspace_hold(agents, clone):
    clone.commit("Add it", {".gitattributes": "*.bat text eol=crlf\n", "web/run.bat": "a\r\n"})
    assert agents.see(clone.folder / "web", f"{EDIT}; git diff --numstat") == ["1\t0\trun.bat"]


def test_an_absolute_link_within_the_workspace_outlasts_a_stash(agents, clone):
    clone.sh("ln -s $PWD/README link")
    clone.commit("Add it", {})
    edit = "git status --short; echo 1 > app.py; git stash -q; cat link; git stash pop -q"
    agents.branch(agents.run(clone.folder, agents.step("edit", edit)))
    assert (agents.said["edit"], clone.changes()) == (["Hello."], [["app.py"]])
