"""Finding, reading, cutting and ranking files, and telling similar goals from unrelated ones."""

import os

import pytest

from chordal_cluster.search import file_passages, passages, ranking, temporary_index, walk
from chordal_cluster.search.similar_texts import related
from chordal_schemas import errors
from harness.files.pdf import SCAN, pdf, rows


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data)
        (file,) = walk.files(tmp_path / name)
        return file_passages.read(name, file_passages.content(file))[0]

    return read


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.fixture
def find(tmp_path):
    index = temporary_index.TemporaryIndex()

    def find(query):
        shelf = index.update(temporary_index.files_in(tmp_path, ""))
        return [hit.source for hit in ranking.rank([shelf], query, None, 5)]

    return find


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[
            (each, "Un café crème,\ns'il vous plaît.")
            for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ],
        ("latin-1", "Größe und Maße\nändern."),
        ("cp1252", "“Five” costs €5."),
        ("cp1251", "Возврат денег занимает десять рабочих дней после получения товара."),
        ("shift_jis", "返品は商品が届いてから十日以内にお願いします。送料はお客様の負担です。"),
    ],
)
def test_text_is_read_however_it_was_saved(read, encoding, text):
    assert read("a.txt", text.replace("\n", "\r\n").encode(encoding))[0].text == text


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.bin", bytes(range(256)), "not text"),
        ("a.pptx", b"PK\x03\x04\x14\0\0\0\x08\0", "damaged"),
        ("empty.md", b"", "no text"),
        ("huge.log", lambda: b"x" * (file_passages.LARGEST_TEXT + 1), "larger than 10 MB"),
        ("cut.pdf", lambda: pdf("")[:60], "damaged"),
        ("scan.pdf", lambda: pdf(SCAN), "OCR"),
        (".env.local", b"KEY=1", "secrets"),
        ("key.txt", b"-----BEGIN %s KEY-----\nmadeupfortest" % b"RSA PRIVATE", "private key"),
    ],
)
def test_a_file_that_cannot_serve_is_skipped_with_the_reason(read, name, data, reason):
    with pytest.raises(errors.Unreadable, match=reason):
        read(name, data() if callable(data) else data)


def test_a_pdfs_passages_know_their_page(read):
    found = read("a.pdf", pdf(rows(["First page."]), "", rows(["Third page."])))
    assert [(each.page, each.text) for each in found] == [(1, "First page."), (3, "Third page.")]


def test_html_is_read_as_a_reader_sees_it(read):
    page = (
        b"<title>Shop</title><style>p{color:red}</style><nav>Home</nav><h1>Shop</h1>"
        b"<h2>Fish &amp;\n <b>chips</b></h2><p>Served <i>h</i>ot.<script>track()</script>"
        b"<table><tr><td>Cod<td>9<tr><td>Hake<td>7</table><pre># no heading\n  kept</pre>"
    )
    (passage,) = read("a.html", page)
    assert passage.heading == "Shop > Fish & chips"
    assert passage.text.endswith(
        "Served hot.\n\n| Cod | 9 |\n| Hake | 7 |\n\n```\n# no heading\n  kept\n```"
    )
    assert not {"Home", "track()", "p{color:red}"} & set(passage.text.split())


def test_markdown_is_cut_at_headings_but_not_at_comments_in_code(read):
    text = b"---\ntitle: Guide\n---\n# A\nOne.\n```sh\n# comment\n```\n## B\nTwo.\n# C\nThree."
    found = [(each.heading, each.line) for each in read("a.md", text)]
    assert found == [("Guide", 1), ("Guide > A", 4), ("Guide > A > B", 9), ("Guide > C", 11)]


@pytest.mark.parametrize("gap", [" ", ". ", "\n", "\n\n", "。", ","])
def test_a_long_text_loses_no_word_and_every_passage_knows_its_line(gap):
    words = [f"w{i}x" for i in range(2000)]
    text = gap.join(words)
    found = passages.split(text)
    assert max(len(each.text) for each in found) <= passages.SIZE
    joined = " ".join(each.text for each in found)
    assert all(word in joined for word in words)
    assert all(each.line == text.count("\n", 0, text.index(each.text)) + 1 for each in found)


def test_a_walk_respects_gitignore_above_and_below_the_folder(tmp_path, write):
    ignored = ["docs/a.log", "docs/build/b.md", "docs/sub/draft.md", "docs/node_modules/c.md"]
    write(dict.fromkeys([*ignored, "docs/draft.md", "docs/sub/keep.log", ".git/HEAD"], "x"))
    write({".gitignore": "*.log\r\n/docs/build/\n!\n", "docs/sub/.gitignore": "draft*\n!keep.log"})

    def names(folder):
        return ["/".join(file.parts) for file in walk.files(tmp_path / folder)]

    assert names("docs") == ["draft.md", "sub/keep.log"]
    assert names("docs/build") == ["b.md"]


def test_a_walk_neither_follows_links_nor_waits_on_a_pipe(tmp_path, write):
    write({"outside/a.md": "Private.", "docs/sub/a.md": "Public."})
    (tmp_path / "docs/link").symlink_to(tmp_path / "outside")
    os.mkfifo(tmp_path / "docs/pipe")
    link, pipe, file = walk.files(tmp_path / "docs")
    assert "link" in str(link.problem)
    assert "not a regular file" in str(pipe.problem)
    (tmp_path / "docs/sub").rename(tmp_path / "moved")
    (tmp_path / "docs/sub").symlink_to(tmp_path / "outside")
    with pytest.raises(OSError, match="sub"):
        file.read(100)


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ('"refunds* AND (NOT -x:^2 \\ \0', "refund.md"),
        ("CAFE", "menu.md"),
        ("退款", "chinese.md"),
        ("返品について", "japanese.md"),
        ("환불", "korean.md"),
        ("возврат", "russian.md"),
        ("parse header", "code.py"),
        ("parsehttpheader", "code.py"),
        ("retry count", "code.py"),
        ("to be or not to be", "hamlet.md"),
        ("menu", "menu.md"),
        ("the IT desk", "computers.md"),
        ("desk of Doe", "jane.md"),
        ("?!* --", None),
    ],
)
def test_any_query_is_taken_as_plain_words(write, find, query, source):
    write(
        {
            "refund.md": "We refund quickly.",
            "menu.md": "Le café.",
            "chinese.md": "我们的退款政策很简单。",
            "apart.md": "退一款。",
            "japanese.md": "返品は十日以内です。",
            "korean.md": "환불은 열흘 걸립니다.",
            "russian.md": "Возврат денег.",
            "code.py": "def parseHTTPHeader(max_retry_count): ...",
            "front.md": "Desk.",
            "computers.md": "The IT desk.",
            "jane.md": "Doe's desk.",
            "hamlet.md": "To be, or not to be.",
        }
    )
    assert next(iter(find(query)), None) == source


def test_a_document_that_the_best_hit_names_rises(write, find):
    write({f"other{i}.md": f"The outage, number {i}." for i in range(8)})
    write({"escalation-policy.md": "In an outage that lasts, someone should call Dana at home."})
    write({"db.md": "For a database outage, restart it."})
    assert "escalation-policy.md" not in find("database outage")
    write({"db.md": "For a database outage, follow the escalation policy."})
    assert find("database outage")[:2] == ["db.md", "escalation-policy.md"]


def test_a_workspaces_index_follows_its_files(tmp_path, write, find):
    write({"a.md": "A dog.", "b.md": "A big dog."})
    assert find("dog") == ["a.md", "b.md"]
    (tmp_path / "b.md").unlink()
    write({"a.md": "A kitten.", "c.md": "The dog."})
    assert (find("dog"), find("kitten")) == (["c.md"], ["a.md"])


@pytest.mark.parametrize(
    ("goal", "past", "expected"),
    [
        ("Refund order A-77192", "Refund order B-10455", True),
        ("Compare three CRM tools", "Compare five CRM products for a startup", True),
        ("Write a report on solar panels", "Summarise the market for solar panels", True),
        ("Translate the contract into French", "Translating contracts to German", True),
        ("Summarise the report", "Summarise the report", True),
        ("处理订单退款", "处理订单退款的请求", True),
        ("Write a short report on solar panels", "Write a short report on French cheese", False),
        ("Please compare the three best laptops", "Please compare the three best hotels", False),
        ("Refund order 17", "Order pizza", False),
        ("What is the capital of Peru?", "What is the price of copper?", False),
        ("处理订单退款", "写一首关于春天的诗", False),
        ("", "", False),
    ],
)
def test_goals_are_related_by_their_subject_not_by_common_words(goal, past, expected):
    assert bool(related(goal, [past])) == expected


def test_a_teams_usual_goal_matches_and_the_closest_comes_first():
    past = [f"Refund order {i}" for i in range(2000)] + ["Refund the order for a kettle", "Sing"]
    found = related("Refund my kettle order 99999", past)
    assert [position for position, _ in found[:3]] == [2000, 0, 1]
    assert len(found) == 2001
