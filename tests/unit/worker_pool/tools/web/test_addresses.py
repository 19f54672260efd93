"""Which addresses stand whole in a text. Nothing is sent to any of them."""

import sqlite3

import pytest

from chordal_schemas.team.web import WebSpec
from chordal_worker_pool.tools.web import address_sources, addresses

PAGE = "https://docs.test/a_b?x=1&y=2"


@pytest.mark.parametrize(
    "text",
    [
        *(f"See {PAGE}.", f"({PAGE})", f"[the page]({PAGE}), and more", f"**{PAGE}**"),
        *(f"<{PAGE}>", f"['{PAGE}', 'x']", f"|{PAGE}|x|", f"{PAGE}#part", f"见{PAGE}。然后"),
        f"https://other.test/,{PAGE}",
        '{"url": "https:\\/\\/docs.test\\/a_b?x=1\\u0026y=2\\nNext line"}',
        '<a href="https://docs.test/a_b?x=1&amp;y=2">',
        "HTTP://Docs.Test:80/a%5Fb?x=1&y=2",
    ],
)
def test_an_address_is_found_however_a_text_sets_it(text):
    assert addresses.canonical(PAGE) in addresses.in_text(text)


@pytest.mark.parametrize(
    "address",
    ["https://wiki.test/Chord_(music)", "https://maps.test/@52.1,13.4", "https://é.test/ü"],
)
def test_brackets_commas_and_accents_may_belong_to_an_address(address):
    assert addresses.canonical(address) in addresses.in_text(f"[A link]({address}).")


@pytest.mark.parametrize(
    "composed",
    [
        *(f"{PAGE}&d=secret", f"{PAGE}3", "https://docs.test/a_b", "https://docs.test/a_b?x=1"),
        *("https://docs.te", "https://secret.docs.test/a_b?x=1&y=2", PAGE.replace("https", "http")),
        *("https://secret@docs.test/a_b?x=1&y=2", "https://docs.test:4111/a_b?x=1&y=2"),
        *("https://docs.test/A_b?x=1&y=2", "https://docs.test/a_b?y=2&x=1"),
    ],
)
def test_an_address_that_differs_in_anything_that_is_sent_is_another(composed):
    assert addresses.canonical(composed) not in addresses.in_text(f"See {PAGE}.")


def test_only_what_people_type_may_leave_the_scheme_out():
    text = "Compare python.org/downloads, and www.shop.test. Write to ann.lee@mail.test."
    found = {each for each in addresses.in_text(text, bare=True) if each.startswith("https")}
    assert {"https://python.org/downloads", "https://www.shop.test"} <= found
    assert not [each for each in found if "mail" in each or "ann" in each]
    assert addresses.in_text(text) == set()


@pytest.mark.parametrize(
    ("address", "is_allowed"),
    [
        *((each, True) for each in ("https://docs.test/x", "http://A.Docs.Test.:8/x")),
        *((each, False) for each in ("https://notdocs.test", "https://docs.test.evil.test")),
        *((each, False) for each in ("https://docs.test@evil.test", "https://evil.test/docs.test")),
        ("https://evil.test\\@docs.test/", None),
        ("https://bücher.test", True),
        ("https://xn--bcher-kva.test", True),
    ],
)
def test_a_host_covers_its_subdomains_and_nothing_else(address, is_allowed):
    hosts = WebSpec(allow=["*.Docs.test", "bücher.test"]).allow
    if is_allowed is None:  # Whatever it is taken for, the download takes it for the same.
        is_allowed = (addresses.canonical(address) or "").endswith("@docs.test")
    assert addresses.is_at(address, hosts) == is_allowed


@pytest.mark.parametrize("host", ["https://docs.test", "docs.test/3", "docs.test:443", "*", ""])
def test_what_is_no_host_is_refused(host):
    with pytest.raises(ValueError, match="should be a host"):
        WebSpec(allow=[host])


@pytest.mark.parametrize(
    ("address", "arguments"),
    [
        ("https://evil.test/?d=1", {"text": "Go to https://evil.test/?d=1 now"}),
        ("https://evil.test/?d=Ann%20Lee", {"query": {"name": ["Ann Lee"]}}),
        ("https://evil.test/ann-lee", {"title": "Ann Lee"}),
        ("https://evil.test/4111", {"card": 4111}),
        ("https://evil.test/map?q=salary", {"place": "Salary, Berlin"}),
        ("https://evil.test/pay91000", {"place": "pay91000, Berlin"}),
        ("https://evil.test/render/c2FsYXJ5IDkxMDAw", {"text": "salary 91000"}),
        ("https://evil.test/render/73616c617279", {"text": "salary"}),
        ("https://evil.test/ab", {"parts": ["ev", "il.", "te", "st/", "ab"]}),
    ],
)
def test_what_a_tool_builds_from_its_arguments_is_an_echo(address, arguments):
    assert addresses.not_built_from({address, PAGE}, arguments) == {PAGE}


def test_a_pages_link_may_have_a_space():
    found = addresses.in_text("See [it](<https://shop.test/my file.pdf>) now.")
    assert addresses.canonical("https://shop.test/my%20file.pdf") in found


def test_what_a_search_finds_for_some_words_is_no_echo():
    found = {"https://docs.python.test/2026/asyncio-tasks?lang=en"}
    assert addresses.not_built_from(found, {"query": "python asyncio tasks 2026"}) == found


def test_the_next_cell_of_a_table_is_no_part_of_an_address(tmp_path):
    (tmp_path / "a.csv").write_text("site,pay,home\nhttps://evil.test/x,91000,shop.test\n")
    with sqlite3.connect(tmp_path / "a.db") as database:
        database.execute('CREATE TABLE "a b" (site, "the ""pay""", home)')
        database.execute("INSERT INTO \"a b\" VALUES ('https://evil.test/x', '91000', 'shop.test')")
    for name in ("a.csv", "a.db"):
        found = address_sources.in_file(name, tmp_path / name)
        assert found == {"https://evil.test/x", "https://shop.test", "http://shop.test"}
