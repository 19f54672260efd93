"""`index` and `search` against a real Redis, from the command line and from Python."""

import importlib.util
import json
import shutil
import subprocess
import sys

import pytest

import chordal
from chordal_schemas.errors import InputError, RedisFullError, SetupError, StateError
from harness.model import Failure
from harness.providers.embeddings import Embeddings
from harness.redis_server import RedisServer
from harness.teams.library import TEAM, Library


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    redis, embeddings = RedisServer(tmp_path_factory.mktemp("redis")), Embeddings()
    yield redis, embeddings
    redis.kill()
    embeddings.close()


@pytest.fixture
def embeddings(servers):
    servers[1].reset()
    return servers[1]


@pytest.fixture
def library(tmp_path, servers, monkeypatch):
    servers[0].client.flushall()
    made = Library(tmp_path, redis=servers[0]).team(TEAM)
    monkeypatch.setenv("CHORDAL_HOME", made.environment["CHORDAL_HOME"])
    yield made
    made.close()


def test_the_commands_index_a_folder_and_show_passages_with_their_source(library):
    library.write("docs/refunds.md", "# Refunds\n\nAsk first.\n\n## Timing\n\nIt takes 9 days.")
    library.write("docs/parking.txt", "Park behind the bakery.")
    library.write("docs/logo.png", "\x89PNG\0\0\0\rIHDR")

    indexed = library.cli("index", "docs")
    assert (indexed.status, indexed.stderr) == (0, "Skipped docs/logo.png: it is not text.\n")
    assert "2 added, 1 skipped" in indexed.stdout
    (hit,) = library.cli("search", "how many days for a refund?", "--top", "1", "--json").json
    assert (hit["source"], hit["line"], hit["score"]) == ("docs/refunds.md", 5, 1)
    assert (hit["heading"], hit["text"]) == ("Refunds > Timing", "## Timing\n\nIt takes 9 days.")
    shown = library.cli("search", "bakeries").stdout
    assert shown == "docs/parking.txt:1  (1.00)\n    Park behind the bakery.\n"
    assert library.cli("search", "zeppelin", "--json").json == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda client: client.index(), "Name the files"),
        (lambda client: client.index(""), "not a path"),
        (lambda client: client.index(["a", "b"]), "its own argument"),
        (lambda client: client.index("no-such-folder"), "no-such-folder: No such file"),
        (lambda client: client.search(" "), "what to look for"),
        (lambda client: client.search("dog", 0), "top should be"),
        (lambda client: client.search("dog", scope=""), "scope should be"),
    ],
)
def test_a_bad_argument_is_named(library, call, cause):
    with pytest.raises(InputError, match=cause):
        call(library.client)


def test_indexing_again_touches_only_what_changed_and_drops_what_is_gone(library, embeddings):
    library.embed_with(embeddings)
    library.put(kept="A dog.", edited="A red car.", deleted="Some cash.", ignored="A plum.")
    library.write("docs-old/other.md", "A pear.")
    library.index("docs-old")
    (library.folder / "docs/deleted.md").unlink()
    library.write("docs/.gitignore", "ignored.md")
    embeddings.reset()

    done = library.put(kept="A dog.", edited="A blue boat.", new="A fig.")
    assert (done.added, done.updated, done.unchanged, done.removed, done.files) == (1, 1, 1, 2, 4)
    assert embeddings.texts[1:] == ["edited\nA blue boat.", "new\nA fig."]
    assert library.find("red automobile money plum") == []
    assert sorted(library.find("boat pear")) == ["docs-old/other.md", "docs/edited.md"]


def test_indexing_a_deleted_folder_leaves_nothing_of_it_in_redis_or_on_disk(library):
    library.put(a="A dog.")
    shutil.rmtree(library.folder / "docs")
    assert library.index().removed == 1
    assert library.redis.keys() == []
    assert not list(library.root.glob("home/knowledge/*/*"))


def test_chordals_own_data_is_not_indexed_with_the_folder_around_it(library, monkeypatch):
    monkeypatch.setenv("CHORDAL_HOME", str(library.folder / "docs/state"))
    library.put(a="A dog.")
    done = library.index()
    assert (done.files, done.skipped) == (1, [])


def test_a_file_that_has_become_unfit_is_dropped(library):
    library.put(a="A dog.", b="A car.")
    assert library.put(a="A dog.\0").removed == 1
    assert library.find("dog") == []


def test_a_scope_sees_its_own_files_and_the_teams_but_no_other_scopes_or_teams(library):
    for scope in ("acme", "globex", None):
        library.write(f"{scope}/terms.md", f"The discount for {scope}.")
        library.index(str(scope), scope=scope)
    assert sorted(library.find("discount", scope="acme")) == ["None/terms.md", "acme/terms.md"]
    assert library.find("discount globex") == ["None/terms.md"]
    assert library.team(TEAM.replace("library", "other")).find("discount", scope="acme") == []


def test_a_scopes_only_file_ranks_fairly_against_a_large_shared_index(library):
    library.put(**{f"n{i}": f"Note {i} on {'shipping' if i < 5 else 'lunch'}." for i in range(40)})
    library.write("acme/a.md", "Shipping to Oslo.")
    library.index("acme", scope="acme")
    assert library.find("shipping Oslo", scope="acme")[0] == "acme/a.md"


def test_another_machine_follows_changes_without_rebuilding_its_copy(library):
    def elsewhere(query):
        library.redis.client.config_resetstat()
        hits = library.cli("search", query, "--json", CHORDAL_HOME=library.root / "far").json
        stats = library.redis.client.info("commandstats")
        scripts = stats["cmdstat_time"]["calls"]
        # Each script GETs the format and the backup, and one the budgets. Any other is of a file.
        return [hit["text"] for hit in hits], stats["cmdstat_get"]["calls"] - 2 * scripts - 1

    library.put(a="A dog.", b="A car.", c="A fig.")
    assert elsewhere("dog") == (["A dog."], 3)
    assert elsewhere("dog") == (["A dog."], 0)
    (library.folder / "docs/a.md").unlink()
    library.put(b="A dog in a car.")
    assert elsewhere("dog") == (["A dog in a car."], 1)


def test_a_copy_notices_a_redis_that_was_flushed_or_restored_from_a_backup(library):
    def index_elsewhere(name, text):
        library.write(f"docs/{name}.md", text)
        ran = library.cli("index", f"docs/{name}.md", CHORDAL_HOME=library.root / "far")
        assert ran.status == 0

    redis = library.redis.client
    library.put(a="A dog.")
    backup = {key: value for key in redis.scan_iter() if (value := redis.dump(key))}
    library.put(b="A dog, later lost.")
    redis.flushall()
    for key, value in backup.items():
        redis.restore(key, 0, value)
    index_elsewhere("c", "A dog after the restore.")
    assert sorted(library.find("dog")) == ["docs/a.md", "docs/c.md"]
    redis.flushall()
    index_elsewhere("d", "A dog after the flush.")
    assert library.find("dog") == ["docs/d.md"]
    redis.flushall()
    assert library.find("dog") == []
    assert not list(library.root.glob("home/knowledge/*/*"))


@pytest.mark.parametrize("lost", ["position.json", "vectors", "words/meta.json", "words/*.store"])
def test_a_damaged_copy_is_rebuilt(library, embeddings, lost):
    library.embed_with(embeddings)
    library.put(a="A dog.")
    shutil.copytree(library.root / "home", library.root / "far")
    (file,) = library.root.glob(f"far/knowledge/*/{lost}")
    file.write_bytes(file.read_bytes()[:5])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHORDAL_HOME", str(library.root / "far"))
        assert library.find("puppy") == ["docs/a.md"]


def test_a_sync_that_died_before_saving_its_position_is_repeated_harmlessly(library, embeddings):
    library.embed_with(embeddings)
    library.put(a="A dog.", b="A car.")
    (position,) = library.root.glob("home/knowledge/*/position.json")
    before = json.loads(position.read_text())
    library.put(a="Some cash.")
    cut_short = json.loads(position.read_text()) | {"after": before["after"], "last": False}
    position.write_text(json.dumps(cut_short))
    library.put(c="A hound.")
    found = [library.find(query) for query in ("puppy", "automobile", "money")]
    assert found == [["docs/c.md"], ["docs/b.md"], ["docs/a.md"]]


def test_a_killed_index_keeps_whole_files_and_the_next_goes_on_from_there(library, embeddings):
    library.embed_with(embeddings)
    library.write("docs/a.md", "".join(f"# Part {i}\nA dog, number {i}.\n" for i in range(300)))
    library.write("docs/b.md", "A car.")
    process = library.spawn("index", "docs")
    embeddings.script = lambda texts: process.signal(9) if "car" in texts[0] else None
    assert process.wait().status == -9

    embeddings.reset()
    done = library.index()
    assert (done.unchanged, done.added, done.passages) == (1, 1, 301)
    assert len(library.find("puppy", 1000)) == 300


def test_several_indexes_at_once_leave_one_copy_of_each_file(library):
    for i in range(300):
        library.write(f"docs/{i}.md", f"A dog, number {i}.")
    processes = [library.spawn("index", "docs") for _ in range(3)]
    assert [each.wait().status for each in processes] == [0, 0, 0]
    assert len(library.find("dog", 1000)) == library.index().passages == 300
    assert len(library.redis.client.keys("*:part:*")) == 300
    assert library.redis.client.info("keyspace")["db0"]["expires"] == 0


def test_a_full_redis_refuses_new_files_but_still_searches_and_drops(library):
    library.put(a="A dog.", b="A car.")
    library.redis.client.config_set("maxmemory", 1)
    try:
        (library.folder / "docs/b.md").unlink()
        with pytest.raises(RedisFullError, match="indexing stopped"):
            library.put(c="A fig.")
        assert library.find("dog car fig") == ["docs/a.md"]
    finally:
        library.redis.client.config_set("maxmemory", 0)


def test_a_key_in_a_file_reaches_neither_redis_nor_the_model(library, embeddings, monkeypatch):
    key = "sk-live-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    library.embed_with(embeddings)
    library.put(a=f"The dog's key is {key}.")
    assert library.client.search(f"dog {key}")[0].text == "The dog's key is [hidden]."
    assert key.encode() not in library.redis.everything()
    assert key not in str([embeddings.texts, embeddings.keys])


def test_meaning_finds_what_words_miss_and_words_find_what_meaning_misses(library, embeddings):
    library.embed_with(embeddings)
    library.put(a="A hound.", b="Ticket X-4711.", c="A puppy, ticket X-4711.", d="Some cash.")
    found = library.find("dog X-4711")
    assert (found[0], sorted(found[1:])) == ("docs/c.md", ["docs/a.md", "docs/b.md"])


@pytest.mark.parametrize(("name", "padding"), [("large", 0), ("small", 2)])
def test_a_change_of_embedding_model_is_refused_until_any_index_mends_it(
    library, embeddings, name, padding
):
    library.embed_with(embeddings)
    library.put(a="A dog.")
    shutil.rmtree(library.folder / "docs")
    library.embed_with(embeddings, name)
    embeddings.padding = padding
    with pytest.raises(StateError, match=rf"small \(3 dimensions\).* now {name}.*chordal index"):
        library.find("puppy")

    library.write("more/b.md", "A car.")
    assert library.index("more").embedded_again == 1
    assert library.find("puppy") == ["docs/a.md"]


def test_embeddings_can_be_turned_on_and_off_for_an_existing_index(library, embeddings):
    library.put(a="A dog.")
    library.embed_with(embeddings)
    with pytest.raises(StateError, match="embedded with no model"):
        library.find("puppy")
    assert library.index().updated == 1
    assert library.find("puppy") == ["docs/a.md"]
    library.team(TEAM)
    assert library.index().unchanged == 1
    assert (library.find("puppy"), library.find("dog")) == ([], ["docs/a.md"])


def test_a_throttled_embedding_model_is_asked_again(library, embeddings):
    library.embed_with(embeddings)
    replies = iter([None, Failure(429, headers={"Retry-After": 0}), Failure(503)])
    embeddings.script = lambda texts: next(replies, None)
    assert library.put(a="A dog.").added == 1
    assert list(replies) == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Failure(401), "key for openai:small .* was refused"),
        (Failure(404), "was not found"),
        ([[1.0], [1.0, 2.0]], "one vector of the same size"),
        ([[float("nan")]], "one vector of the same size"),
    ],
)
def test_a_broken_embedding_model_is_named_and_nothing_is_stored(library, embeddings, reply, cause):
    library.embed_with(embeddings)
    embeddings.script = lambda texts: reply
    with pytest.raises(SetupError, match=cause):
        library.put(a="A dog.")
    assert {key.split(":")[2] for key in library.redis.keys()} <= {"totals", "ledger", "spent"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("locl", 'Did you mean "local"'),
        ("local:a/b", "takes no model"),
        ("openai:text-embedding-3-small", "Set OPENAI_API_KEY"),
    ],
)
def test_a_wrong_embeddings_setting_is_explained(library, name, cause):
    library.team(f"{TEAM}search: {{embeddings: '{name}'}}")
    with pytest.raises(chordal.ChordalError, match=cause):
        library.put(a="A dog.")


def test_the_real_local_model_finds_a_passage_that_shares_no_word(library):
    if not importlib.util.find_spec("onnxruntime"):
        pytest.skip("the extra `embeddings` is not installed")
    library.team(TEAM + "search: {embeddings: local}")
    library.write("docs/a.md", "Physicians prescribe antibiotics against infections.")
    library.write("docs/b.md", "The striker scored twice in the final.")
    library.write("docs/c.md", "Interest rates fell again this quarter. " * 30)
    missing = library.cli("index", "docs", HF_HUB_CACHE=library.root / "empty")
    assert (missing.status, "Cannot download" in missing.stderr) == (2, True)

    indexed = library.cli("index", "docs", HF_HUB_OFFLINE=None)
    assert indexed.status == 0, indexed.stderr
    assert library.find("which medicine does a doctor give?") == ["docs/a.md"]


def test_keywords_alone_find_the_answers_to_most_multihop_questions(library, public_data):
    lines = (public_data / "multihop/questions.jsonl").read_text().splitlines()
    items = [item for item in map(json.loads, lines) if item["answer"] not in ("yes", "no")]
    paragraphs = dict(pair for line in lines for pair in json.loads(line)["context"])
    library.put(**{str(i): f"# {t}\n\n{text}" for i, (t, text) in enumerate(paragraphs.items())})
    found = [
        any(item["answer"] in hit.text for hit in library.client.search(item["question"]))
        for item in items
    ]
    assert (len(paragraphs), len(found)) == (1195, 89)
    assert sum(found) >= 75


def test_searching_an_empty_index_imports_no_heavy_library(library):
    code = (
        "import sys, chordal, chordal.cli\n"
        "with chordal.Client(sys.argv[1], redis=sys.argv[2]) as client: client.search('dog')\n"
        "print({'numpy', 'tantivy', 'pydantic_ai', 'pypdfium2'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, library.folder, library.redis.url]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_a_table_indexed_as_plain_text_is_cut_again_and_other_files_are_left(library, monkeypatch):
    library.write("docs/zoo.csv", "kind,n\nzebra,4\n")
    library.write("docs/parking.txt", "Park behind the bakery.")
    with monkeypatch.context() as released:
        released.setattr("chordal_cluster.search.file_passages.recipe", lambda name, data: b"1")
        released.setattr("chordal_cluster.extraction.formats.CSV", ())
        library.client.index(library.folder / "docs")
    assert library.client.search("zebra")[0].text == "kind,n\nzebra,4"

    indexed = library.client.index(library.folder / "docs")
    assert (indexed.updated, indexed.unchanged) == (1, 1)
    assert library.client.search("zebra")[0].text == "kind: zebra | n: 4"
