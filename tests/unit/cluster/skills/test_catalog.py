import pytest

from chordal import InputError
from chordal_cluster.skills import catalog, in_workspace
from chordal_cluster.team import code_version, team_file
from chordal_cluster.workspace import snapshot

TEXT = "---\nname: notes\ndescription: Writes the café's notes: briefly.\n---\nOne.\nTwo.\n"


def both_ways(tmp_path, content, folder="notes", name="SKILL.md"):
    """A team's skills and a workspace's are read alike."""
    (own := tmp_path / ".claude/skills" / folder).mkdir(parents=True)
    (own / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    of_team, given = catalog.in_folders([own.parent]), in_folder(tmp_path)
    assert of_team.skills == given.skills
    assert [each.replace(f"{tmp_path}/", "") for each in of_team.warnings] == given.warnings
    return given


def in_folder(folder):
    files = snapshot.of(folder, snapshot.listed(folder))
    return in_workspace.of_files(files.tree, lambda blob: files.contents[blob]())


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        "\n" + TEXT.replace("---\n", "--- \n"),
        TEXT.replace("description: Writes", "description: >-\n  Writes\n "),
        TEXT.replace("name: notes\n", ""),
        TEXT.replace(
            "name: notes", "name: 'notes' # Short\nmetadata:\n  name: other\nlicense: MIT"
        ),
    ],
)
def test_a_skill_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    found = both_ways(tmp_path, content)
    [skill] = found.skills.values()
    read = skill.name, skill.description, skill.instructions, found.warnings
    assert read == ("notes", "Writes the café's notes: briefly.", "One.\nTwo.", [])


@pytest.mark.parametrize(
    ("content", "place", "names", "warning"),
    [
        ("", {}, [], "needs front matter"),
        ("---\nname: notes\ndescription:\n---\n", {}, [], "needs front matter"),
        ("---\nname: notes\ndescription: Open\n", {}, [], "never ends"),
        (TEXT.replace("notes\n", "[a, b]\n"), {}, [], "should be text"),
        (bytes(range(256)) * 9, {}, [], "not a text file"),
        (TEXT + "x" * catalog.MOST_BYTES, {}, [], "larger than the limit"),
        (TEXT, {"name": "skill.md"}, [], "should be SKILL.md"),
        (TEXT, {"folder": "other"}, ["notes"], "should be that of its folder"),
        (TEXT.replace("briefly", "x" * 1024), {}, ["notes"], "cut to 1,024"),
        *(
            (TEXT.replace("notes\n", f"{name}\n"), place, names, "single hyphens")
            for name in ("My Notes", "../up", "a--b", "a-", "a_b", "a" * 65)
            for place, names in [({}, ["notes"]), ({"folder": "My Notes"}, [])]
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_a_warning_that_names_its_file(tmp_path, content, place, names, warning):
    found = both_ways(tmp_path, content, **place)
    [said] = found.warnings
    assert (list(found.skills), warning in said, ".claude/skills/" in said) == (names, True, True)


def test_links_are_followed_and_a_circle_of_them_ends(tmp_path):
    (own := tmp_path / "tools/notes").mkdir(parents=True)
    (tmp_path / "notes.md").write_text(TEXT)
    (own / "SKILL.md").symlink_to("../../notes.md")
    (own / "again").symlink_to(".")
    (tmp_path / "config").mkdir()
    (tmp_path / "config/skills").symlink_to("../tools")
    (tmp_path / ".claude").symlink_to("config")
    assert in_folder(tmp_path).skills["notes"].instructions == "One.\nTwo."


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            "skills: [skils]\nworkers: {a: {}}",
            'team.yaml:1: there is no folder of skills at "skils"',
        ),
        ("workers: {a: {tools: [Skill]}}", 'gets "Skill" by itself'),
        ("workers: {a: {command: cat, skills: [x]}}", 'take no "skills"'),
    ],
)
def test_a_mistake_in_the_team_file_is_named(tmp_path, text, error):
    (tmp_path / "team.yaml").write_text(text)
    with pytest.raises(InputError, match=error):
        team_file.load(tmp_path)


def test_a_teams_version_changes_with_any_file_of_a_skill(tmp_path):
    both_ways(tmp_path, TEXT)
    (tmp_path / "team.yaml").write_text("skills: .claude/skills/notes\nworkers: {a: {}}")
    before = code_version.of_code(team_file.load(tmp_path))
    (tmp_path / ".claude/skills/notes/style.txt").write_text("Be brief.")
    assert code_version.of_code(team_file.load(tmp_path)) != before


def test_a_teams_folder_may_hold_its_skills_in_groups_but_should_hold_some(tmp_path):
    (own := tmp_path / "cloned/skills/writing/notes/examples/inner").mkdir(parents=True)
    (tmp_path / "team.yaml").write_text("skills: [cloned]\nworkers: {a: {}}")
    assert "no folder under `skills` has a SKILL.md" in team_file.load(tmp_path).warnings()[0]
    for folder in (own, own.parents[1]):
        (folder / "SKILL.md").write_text(TEXT)
    team = team_file.load(tmp_path)
    assert (list(team.skills.skills), team.warnings()) == (["notes"], [])
