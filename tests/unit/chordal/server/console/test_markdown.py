import random
import re
from html.parser import HTMLParser

import pytest

from chordal.report.markdown import render
from chordal.server.console.chat import is_trusted
from chordal_schemas.team.spec import TeamSpec

PIECES = [
    *"*_`#|>-+\\[]()<&~:.!\"'",
    *("\n", "\n\n", " ", "    ", "**", "```", "---", "|-|-|\n", "7. ", "007) ", "&amp;", "é"),
    *("word", "12", "<script>", "![a](https://a.example/x)", "[a](https://a.example/y)"),
]
TAGS = {
    *[
        "p",
        "br",
        "hr",
        "em",
        "strong",
        "code",
        "pre",
        "small",
        "ul",
        "ol",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "a",
    ]
}


class Shown(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.links = "", set(), []
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.text += dict(attrs).get("value", "")
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_any_text_keeps_its_letters_and_digits_in_order_and_stays_text():
    chance, formatted = random.Random(1), 0
    for _ in range(3000):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 14)))
        shown = Shown(render(text))
        assert re.findall(r"[\w<>&\\\[\]]", shown.text) == re.findall(r"[\w<>&\\\[\]]", text), text
        assert (shown.tags - TAGS, shown.links) == (set(), []), text
        formatted += bool(shown.tags - {"p", "br"})
    assert formatted > 300


@pytest.mark.parametrize(
    "text", ["2*3*4", "(a+b)*c*(d)", "__init__.py", "src/*.py and lib/*.py", r"C:\_a\*", "> 5"]
)
def test_marks_that_mean_something_are_kept(text):
    assert Shown(render(text)).text.strip() == text


def test_layout_is_drawn_and_numbers_are_kept():
    shown = render("**Due**\n\n3. three\n9. nine\n\n|a|b|\n|-|-|\n|1|2|")
    assert {"strong", "ol", "table"} <= Shown(shown).tags
    assert re.findall(r'value="(\d+)"', shown) == ["3", "9"]


@pytest.mark.parametrize(
    ("address", "is_link"),
    [
        ("https://lamps.example/a?b=1&c=2", True),
        ("https://help.lamps.example/a", True),
        ("https://shop.example/a", True),
        ("http://shop.example/a", False),
        ("https://notlamps.example/a", False),
        ("https://lamps.example.other.example/a", False),
        ("https://lamps.example@other.example/a", False),
        ("https://other.example\\.lamps.example/a", False),
    ],
)
def test_only_a_listed_host_is_linked_and_any_other_address_is_shown(address, is_link):
    listed = {"web": {"allow": ["lamps.example"]}, "server": {"origins": ["https://shop.example"]}}
    team = TeamSpec.model_validate(listed | {"name": "a", "workers": {"a": {}}})
    shown = render(f"See [here]({address}).", lambda link: is_trusted(team, link))
    assert Shown(shown).links == [address] * is_link
    assert is_link or f"here ({address})" in Shown(shown).text


@pytest.mark.parametrize("text", ["# of rows: 5", "- 5 EUR is owed"])
def test_a_sign_at_the_start_of_a_line_stays(text):
    assert Shown(render(text)).text.strip() == text
