"""A slip of typing or pasting is named, with its line."""

import pytest

from chordal_cluster.extraction import data_files
from chordal_cluster.team import team_file
from chordal_schemas.errors import InputError

TEAM = "name: shop\nworkers:\n  clerk:\n    description: Sells.\n    tools:\n      - use: Read\n"
JSON = '{\n"name": "shop",\n"workers": {"clerk": {}}\n}'


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("team.yaml", f"```yaml\n{TEAM}```", "1: this line has a Markdown fence"),
        ("team.yaml", f"Here it is:\n\n```\n{TEAM}```\nEnjoy", "3: this line has a Markdown fence"),
        ("team.yaml", TEAM.replace("name: ", "name:\xa0"), "1: this line has a no-break"),
        (
            "team.yaml",
            TEAM.replace("description: ", "description:\xa0"),
            "4: this line has a no-break",
        ),
        ("team.yaml", TEAM.replace("use: ", "use:\xa0"), "6: this line has a no-break"),
        ("team.yaml", TEAM.replace("  clerk", "\xa0\xa0clerk"), "3: this line has a no-break"),
        (
            "team.yaml",
            TEAM.replace("description:", "description\xa0:"),
            "4: this line has a no-break",
        ),
        ("team.yaml", f"~~~\n{TEAM}~~~", "1: this line has a Markdown fence"),
        ("team.yaml", f"// mine\n{TEAM}", "1: this line has a comment"),
        ("team.json", f"```json\n{JSON}\n```", "1: .*a Markdown fence"),
        ("team.json", JSON.replace('"shop",', '"shop", // ours'), "2: .*a comment"),
        ("team.json", JSON.replace('"name": ', '"name":\xa0'), "2: .*a no-break"),
        ("team.json", JSON.replace('"shop"', "\u201cshop\u201d"), "2: .*a curly"),
        ("team.json", JSON.replace("{}}", "{}},"), ".: .*a comma too many"),
    ],
)
def test_a_team_files_slip_is_named(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}:{said}"):
        team_file.load(tmp_path / name)


def test_a_no_break_space_inside_a_text_is_only_text():
    text = "a: Note:\xa0this\nb: |\n  Note:\xa0that\nc:\n  - Note:\xa0more\n"
    assert data_files.parse_yaml("a.yaml", text) == {
        "a": "Note:\xa0this",
        "b": "Note:\xa0that\n",
        "c": ["Note:\xa0more"],
    }
