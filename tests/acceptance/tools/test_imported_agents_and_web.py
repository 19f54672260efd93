"""Imported agents run as workers, and use the web and SQL tools against a site on loopback."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.cluster import Cluster
from harness.files.office import document, paragraph
from harness.files.pdf import SCAN, pdf, rows
from harness.model import call, steps
from harness.skips import NOT_THIS_PLATFORM

TEAM = """
name: desk
import: [agents, crew.yaml]
supervisor: {merge: collect}
web: {allow_private: [127.0.0.1], search_url: "${SITE:-}"}
workers:
  guarded: {team: guarded}
"""
GUARDED = """
supervisor: {plan: tools.py:plan, merge: collect}
workers: {reader: {tools: [WebFetch]}}
"""
READER = "---\nname: reader\ntools: WebFetch, WebSearch, SQL\nmodel: sonnet\n---\nKeep {braces}."
CREW = """
debater:
  role: Debater of {motion}
  goal: 'Win in {rounds} rounds. Answer as {"side": 1}.'
  tools: []
"""
ARTICLE = f"""<html><head><title>Chips</title><meta charset="windows-1252">
<script>track()</script></head><body><nav><a href="/">Home</a></nav><article><h1>Wafers</h1>
<p>{"A café’s wafer holds many dies. " * 12} See <a href="/prices">the prices</a>.</p>
</article></body></html>"""  # noqa: RUF001
STATEMENT = f"""<article><p>{"Your statement. " * 12} It was <s>500</s>450 for 10<sup>2</sup>.
<table><tr><th>Item<th>Debit<th>Credit<tr><td>Rent<td><td>900</table></article>"""
PDF = pdf(rows(["Draws 700 W"]), SCAN)
HITS = ["https://a.test/1", "https://docs.a.test/2", "https://nota.test/3"]
PAGES = {
    "/article": ("text/html", ARTICLE.encode("cp1252")),
    "/sheet": ("application/pdf", PDF),
    "/statement": ("text/html", STATEMENT.encode()),
    "/terms": ("application/octet-stream", document(paragraph("Pay in 30 days."))),
    "/photo": ("image/png", b"\x89PNG\0"),
    "/long": ("text/plain", b"a" * 40_000 + b"the end"),
    "/huge": ("text/plain", gzip.compress(b"a" * 11 * 2**20, 1)),
    "/search": ("application/json", json.dumps({"results": [{"url": u} for u in HITS]}).encode()),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        self.server.asked.append(query)
        kind, content = PAGES.get(url.path, ("text/plain", b""))
        self.send_response(302 if "to" in query else 200 if content else 404)
        self.send_header("Content-Type", kind)
        if "to" in query:
            self.send_header("Location", query["to"][0])
        if url.path == "/huge":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def serve(host):
    server = ThreadingHTTPServer((host, 0), Site)
    server.asked, server.url = [], f"http://{host}:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def site():
    yield from serve("127.0.0.1")


@pytest.fixture
def other_site():
    try:
        yield from serve("127.0.0.2")
    except OSError:
        pytest.skip(f"{NOT_THIS_PLATFORM}: it has only one loopback address")


@pytest.fixture(scope="module")
def shared(tmp_path_factory, model_server, site):
    made = Cluster(tmp_path_factory.mktemp("web"), model_server).team(TEAM)
    made.team(GUARDED, "def plan(job): return [{}]", folder="guarded")
    made.write("agents/reader.md", READER)
    made.write("crew.yaml", CREW)
    made.environment["SITE"] = site.url
    made.start()
    yield made
    made.close()


@pytest.fixture
def desk(shared, model, site):
    site.asked.clear()
    yield shared
    print(shared.logs())


def results(desk, *calls, worker="reader", **given):
    desk.model.worker = steps(list(calls), "Done.")
    job = desk.run(plan=[{"worker": worker}], **given)
    assert job.state == "done", job.error
    return desk.model.by_workers[-1].results


def fetch(url, **more):
    return call("WebFetch", url=url, prompt="What is there?", **more)


def test_a_crewai_agents_placeholders_are_filled_from_the_jobs_input(desk, model):
    plan = [{"worker": "debater"}, {"worker": "reader"}]
    assert desk.run(plan=plan, input={"motion": "tea {rounds}", "rounds": 3}).state == "done"
    debater, reader = sorted(model.by_workers, key=lambda asked: len(asked.tools))
    assert "Debater of tea {rounds}" in debater.system
    assert 'Win in 3 rounds. Answer as {"side": 1}.' in debater.system
    assert (reader.system.split("\n")[0], reader.model) == ("Keep {braces}.", "scripted")


def test_a_placeholder_that_the_input_lacks_is_named_before_any_model_call(desk, model):
    job = desk.run(plan=[{"worker": "debater"}], input={"motion": "tea"})
    assert (job.state, model.asked) == ("failed", [])
    assert "needs rounds from the job's input" in job.subtasks[0].error


def test_a_page_and_a_pdf_come_back_as_text(desk, site):
    page, sheet = results(desk, fetch(f"{site.url}/?to=/article"), fetch(f"{site.url}/sheet"))
    assert page.startswith(f"URL: {site.url}/article\n\nTitle: Chips")
    assert "A café\u2019s wafer" in page
    assert f"[the prices]({site.url}/prices)" in page
    assert "track()" not in page
    assert "Draws 700 W" in sheet


def test_a_long_text_says_where_it_was_cut_and_can_be_read_on(desk, site):
    long = f"{site.url}/long"
    start, rest, huge = results(
        desk, fetch(long), fetch(long, offset=40_000), fetch(f"{site.url}/huge")
    )
    assert start.endswith("Go on with offset=40000.]")
    assert rest == f"URL: {long}\n\nthe end"
    assert huge.endswith("[Only the first 10 MB were downloaded.]")


def test_the_model_is_told_why_a_fetch_failed(desk, site):
    page = desk.write("page.txt", "Private.").as_uri()
    reasons = {
        f"{site.url}/gone": "404 Not Found",
        f"{site.url}/photo": "This is image/png",
        page: "not a web address",
        f"{site.url}/?to={page}": "redirected to something other",
    }
    for told, reason in zip(results(desk, *map(fetch, reasons)), reasons.values(), strict=True):
        assert reason in told


def test_a_private_address_is_refused_by_default_even_behind_a_name(desk, site):
    urls = [f"http://{host}:{site.server_port}/long" for host in ("127.0.0.1", "localhost")]
    told = results(desk, *map(fetch, urls), worker="guarded")
    assert ["is at a private address" in each for each in told] == [True, True]
    assert site.asked == []


def test_a_redirect_cannot_leave_the_allowed_networks(desk, site, other_site):
    [told] = results(desk, fetch(f"{site.url}/?to={other_site.url}/long"))
    assert "127.0.0.2 is at a private address" in told
    assert (len(site.asked), other_site.asked) == (1, [])


def test_a_search_goes_to_the_teams_server_and_keeps_to_the_domains_asked_for(desk, site):
    only, without = results(
        desk,
        call("WebSearch", query="chips & dies", allowed_domains=["a.test"]),
        call("WebSearch", query="wafers", blocked_domains=["https://A.test/"]),
    )
    assert [hit in only for hit in HITS] == [True, True, False]
    assert [hit in without for hit in HITS] == [False, False, True]
    assert {"q": ["chips & dies site:a.test"], "format": ["json"]} in site.asked


def test_an_agent_queries_the_files_of_its_workspace(desk, tmp_path):
    (tmp_path / "sales.csv").write_text("item,n\ntea,9\nrye,10\n")
    top, wrong = call("SQL", query="SELECT max(n) AS n FROM sales"), call("SQL", query="TABLE")
    told = results(desk, top, wrong, workspace=tmp_path)
    assert told == ["n\n10\n[1 row]", 'The tool failed: near "TABLE": syntax error']
    assert "There is no CSV or SQLite file in the workspace" in results(desk, top)[0]


def test_a_fetched_page_or_document_is_read_as_a_file_is(desk, site):
    statement, terms, sheet = results(
        desk, *(fetch(f"{site.url}/{name}") for name in ("statement", "terms", "sheet"))
    )
    assert "~~500~~ 450 for 10²." in statement and "| Rent |  | 900 |" in statement
    assert terms.endswith("Pay in 30 days.") and "1 scanned page (page 2)" in sheet
    assert desk.model.by_workers[-1].text.count("data:image/jpeg") == 1
