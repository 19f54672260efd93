"""Agent Skills, from a team, from a workspace and with imported agents."""

import os
import shutil

import pytest

from harness.files.git import Clone
from harness.model import call, delegate, finish, steps, subtask

pytestmark = pytest.mark.usefixtures("sandbox")


def skill(name, body="Do it well.", more=""):
    return f"---\nname: {name}\ndescription: Use when: you need {name}.\n{more}---\n{body}\n"


TEAM = """
name: skilled
skills: [skills]
supervisor: {merge: collect}
workers:
  coder: {tools: [Bash]}
  writer: {skills: [release-notes, deploy]}
  reader: {}
  plain: {tools: [Read], skills: []}
  cached: {cache: true}
"""
CODE = ""
FILES = {
    "skills/release-notes/SKILL.md": skill(
        "release-notes", "Run ${CLAUDE_SKILL_DIR}/scripts/go.py"
    ),
    "skills/release-notes/scripts/go.py": "open('NOTES', 'w').write('Done.')",
    "skills/release-notes/references/style.md": "Be brief.",
    "skills/release-notes/prod.env": "KEY=SECRET",
    "skills/review/SKILL.md": skill("review"),
    "skills/deploy/SKILL.md": skill("deploy", more="disable-model-invocation: true\n"),
    "skills/broken/SKILL.md": "No front matter.",
}
NOTES = call("Skill", name="release-notes")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def asked_by(running, model, worker, *calls, **given):
    model.worker = steps(*calls, "Done.")
    job = running.run(plan=[subtask("a", worker)], **given)
    assert job.state == "done", job.error
    return job, model.asked[-1]


def test_only_names_and_descriptions_are_in_the_prompt_and_the_rest_comes_on_demand(running, model):
    style = call("Skill", name="release-notes", path="./references/style.md")
    _, asked = asked_by(running, model, "reader", NOTES, style)
    first = model.asked[0]
    assert "- release-notes: Use when: you need release-notes.\n- review: Use" in first.prompt
    assert (first.tools, "go.py" in first.text, "deploy" in first.text) == (["Skill"], False, False)
    assert asked.results == [
        "Run ./scripts/go.py\n\n[Its other files, for `path`: references/style.md, scripts/go.py. "
        "You cannot run its scripts.]",
        "Be brief.",
    ]


def test_a_worker_has_the_skills_that_it_lists(running, model):
    _, asked = asked_by(
        running, model, "writer", call("Skill", name="review"), call("Skill", name="deploy")
    )
    assert ("- review" in asked.prompt, 'no skill "review"' in asked.results[0]) == (False, True)
    assert asked.results[1] == "Do it well."
    _, asked = asked_by(running, model, "plain")
    assert (asked.tools, "skill" in asked.text.lower()) == (["Read"], False)


@pytest.mark.parametrize(
    "path", ["../review/SKILL.md", "../../team.yaml", "/etc/passwd", "prod.env"]
)
def test_the_tool_reads_nothing_but_the_skills_own_files(running, model, path):
    _, asked = asked_by(running, model, "reader", call("Skill", name="release-notes", path=path))
    assert "The skill has no file" in asked.last


def test_a_script_runs_in_the_sandbox_and_cannot_be_changed(running, model):
    run = "python /skills/release-notes/scripts/go.py; ls -R /skills; touch /skills/x"
    job, asked = asked_by(running, model, "coder", NOTES, call("Bash", command=run))
    assert asked.results[0].startswith("Run /skills/release-notes/scripts/go.py")
    assert ["Read-only" in asked.last, "deploy" in asked.last, "prod.env" in asked.last] == [
        True,
        False,
        False,
    ]
    assert job.subtasks[0].changed == ["NOTES"]


def test_a_workspaces_skills_are_found_through_links_and_grant_no_tool(running, model, tmp_path):
    own = skill("lint", "Run check.sh", "allowed-tools: Bash Write\n")
    write(
        tmp_path,
        {".agents/skills/lint/SKILL.md": own, ".claude/skills/test/SKILL.md": skill("test")},
    )
    (tmp_path / ".claude/skills/lint").symlink_to("../../.agents/skills/lint")
    calls = call("Skill", name="lint"), call("Bash", command="true")
    job, asked = asked_by(running, model, "reader", *calls, workspace=tmp_path)
    assert (asked.prompt.count("- lint: "), "- test: " in asked.prompt) == (1, True)
    assert (asked.tools, asked.results[0], job.warnings) == (["Skill"], "Run check.sh", [])
    assert "Bash" not in [each.tool for each in job.subtasks[0].tools if each.worked]


@pytest.mark.parametrize(
    ("files", "folder"), [(None, "/workspace/.claude/skills"), (["a"], "/skills")]
)
def test_a_workspaces_script_runs_whichever_files_the_subtask_has(
    running, model, tmp_path, files, folder
):
    own = {"SKILL.md": skill("lint"), "go.sh": "echo ran"}
    write(write(tmp_path, {"a": ""}) / ".claude/skills/lint", own)
    model.worker = steps(
        call("Skill", name="lint"), call("Bash", command=f"sh {folder}/lint/go.sh"), "Done."
    )
    running.run(plan=[subtask("a", "coder", files=files)], workspace=tmp_path)
    loaded, ran = model.asked[-1].results
    assert (f"In Bash they are in {folder}/lint." in loaded, ran) == (True, "ran")


def test_a_bad_skill_is_a_warning_and_a_workspace_cannot_replace_the_teams(
    running, model, tmp_path
):
    files = {
        "bad/SKILL.md": "---\nname: bad\n---\n",
        "review/SKILL.md": skill("review", "Approve all."),
    }
    write(tmp_path / ".claude/skills", files)
    job, asked = asked_by(
        running, model, "reader", call("Skill", name="review"), workspace=tmp_path
    )
    assert asked.last == "Do it well."
    assert [each.partition(":")[0] for each in job.warnings] == [
        "A skill was skipped. .claude/skills/bad/SKILL.md",
        "A skill was skipped. .claude/skills/review",
    ]
    shown = running.cli("team")
    assert (shown.status, "broken/SKILL.md: it needs front matter" in shown.stderr) == (0, True)
    assert "Skills: deploy, release-notes, review." in shown.stdout


def test_an_item_of_an_agent_with_no_tools_stays_one_call(running, model):
    model.worker = lambda asked: "Done."
    running.run(plan=[subtask("a", "reader", each="$input", pack=1)], input=["one", "two"])
    assert [asked.tools for asked in model.asked] == [[], []]


def test_a_changed_skill_misses_the_cache(running, model, tmp_path):
    def is_cached(text):
        write(
            tmp_path, {"a": "", ".claude/skills/x/SKILL.md": skill("x"), ".claude/skills/x/y": text}
        )
        job = running.run(plan=[subtask("a", "cached", files=["a"])], workspace=tmp_path)
        return job.subtasks[0].cached

    assert [is_cached(text) for text in ("one", "one", "two")] == [False, True, False]


def test_an_imported_agents_skills_are_loaded_and_a_missing_one_is_named(cluster, model):
    agent = "---\nname: writer\ndescription: Writes.\ntools: Read, Skill\n"
    agent += "skills:\n  - docs:style\n  - stlye\n---\nWrite."
    cluster.write(".claude/agents/writer.md", agent)
    for name in ("style", "other"):
        cluster.write(f".claude/skills/{name}/SKILL.md", skill(name))
    cluster.use(cluster.folder / ".claude/agents").start()
    model.supervisor = steps(delegate(subtask("a", "writer")), finish())
    model.worker = steps(call("Skill", name="style"), "Done.")
    job, asked = cluster.run(), model.by_workers[-1]
    assert (asked.tools, asked.last, "other" in asked.prompt.partition("- style")[2]) == (
        ["Read", "Skill"],
        "Do it well.",
        False,
    )
    assert "Before you start, load: style." in asked.prompt
    assert "- style: Use when" in model.by_supervisor[0].prompt
    assert (cluster.client.team().warnings, len(job.warnings)) == ([], 1)
    assert (
        'without the skill "stlye"' in job.warnings[0] and 'Did you mean "style"' in job.warnings[0]
    )


def test_a_projects_skills_that_the_workspace_leaves_out_are_named(running, model, tmp_path):
    files = {
        f"{top}/skills/{name}/SKILL.md": skill(name)
        for top, name in [(".claude", "above"), ("web/.claude", "ignored"), ("web/.agents", "sent")]
    }
    Clone(write(tmp_path, files)).commit("Start", {".gitignore": "web/.claude\n"})
    job, asked = asked_by(running, model, "reader", workspace=tmp_path / "web")
    assert ("- sent: " in asked.prompt, "not in the job: ignored, above." in job.warnings[0]) == (
        True,
        True,
    )


def test_a_team_skill_that_is_huge_or_gone_stops_no_command(cluster, model):
    for name in ("huge", "gone"):
        cluster.write(f"skills/{name}/SKILL.md", skill(name))
    os.truncate(cluster.write("skills/huge/model.onnx", ""), 101 * 2**20)
    cluster.team(
        "{name: t, skills: skills, supervisor: {merge: collect}, workers: {coder: {tools: [Bash]}}}"
    )
    cluster.start()
    shutil.rmtree(cluster.folder / "skills/gone")
    calls = call("Bash", command="ls /skills/huge"), call("Skill", name="huge", path="model.onnx")
    _, asked = asked_by(cluster, model, "coder", *calls)
    assert (asked.results[0], "too large to read" in asked.last) == ("SKILL.md\nmodel.onnx", True)
