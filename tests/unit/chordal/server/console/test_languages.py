import re

import pytest

from chordal.server.console import languages


@pytest.mark.parametrize("code", sorted(languages.known()))
def test_each_language_has_every_phrase_with_its_blanks(code):
    def blanks(phrases):
        return {name: re.findall(r"{.*?}", text) for name, text in phrases.items()}

    assert blanks(languages.known()[code]) == blanks(languages.known()["en"])


@pytest.mark.parametrize(
    ("header", "code"),
    [("de-AT,de;q=0.9,en;q=0.8", "de"), ("pl, FR-ca;q=0.5", "fr"), ("ja", "en"), ("", "en")],
)
def test_the_first_known_language_is_chosen(header, code):
    assert languages.choose(header) == code
