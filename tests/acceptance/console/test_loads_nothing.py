"""In a real browser, a model's text loads no address, and only listed pages can call in."""

import http.server
import threading

import pytest

from harness.browser import sign_in, tab
from harness.model import call, delegate, finish, steps, subtask
from harness.server import Server
from harness.teams import shop

TEAM, CODE = shop.TEAM, shop.CODE
TEXT = """Marker.

![a](URL/image) ![b](/v1/team?own) ![c][far] <URL/autolink> [d](URL/link) URL/bare

[far]: URL/reference

<img src="URL/img"> <iframe src="URL/frame"></iframe> <video poster="URL/poster"></video>
<link rel="prefetch" href="URL/prefetch"> <meta http-equiv="refresh" content="0;url=URL/go">
<style>@import "URL/style";</style> </pre></textarea></title>"><svg><image href="URL/svg"/></svg>

```"><img src=URL/fence>
code
```
"""
LOADERS = "main :is(img, iframe, video, link, meta, style, image, a[href*='/elsewhere'])"


@pytest.fixture
def site():
    """Another origin, which notes what it is asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            made.asked.append(self.path)
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.asked, made.url = [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def test_a_models_text_loads_nothing_on_any_page(browser, server, running, model, site, tmp_path):
    text = TEXT.replace("URL", f"{site.url}/elsewhere")
    model.supervisor = steps(
        delegate(subtask("a", "refunds", text)), call("ask", question=text), finish(text)
    )
    model.worker = steps(call("refund", euros=1, card=text), text)
    job = running.submit(thread="t")
    pages = ["/inbox", f"/jobs/{job}", f"/jobs/{job}/subtasks/1", f"/v1/jobs/{job}/report"]

    with tab(browser, base_url=server.url) as page:
        sign_in(page, server.token().token)

        def look_at(*addresses):
            for address in addresses:
                page.goto(address)
                assert "Marker." in page.content(), address
                assert page.locator(LOADERS).count() == 0, address

        (approval,) = running.wait(job).requests
        look_at(*pages)
        running.client.approve(approval.id)
        (question,) = running.wait(job).requests
        look_at(*pages, "/chat?thread=t")
        running.client.answer(question.id, "Red.")
        assert running.wait(job).answer == text
        (saved := tmp_path / "report.html").write_text(running.client.report(job))
        look_at(*pages[1:], "/chat?thread=t", saved.as_uri())
        assert [each for each in page.requests if "elsewhere" in each or "?own" in each] == []
    assert site.asked == []


def test_a_page_of_a_listed_origin_calls_the_api_with_a_token_only(browser, cluster, site):
    server = Server(cluster.team(TEAM.replace("upload_mb: 1", f"origins: ['{site.url}']"), CODE))
    token = server.token().token
    send = """([url, how]) => fetch(url, {method: "POST", body: '{"goal": "Go."}', ...how})
        .then(reply => [reply.status, reply.headers.has("location")], () => "blocked")"""
    json = {"content-type": "application/json"}
    with_token = {"headers": json | {"authorization": f"Bearer {token}"}}
    with tab(browser, base_url=server.url) as page:
        sign_in(page, token).goto(site.url)
        jobs = f"{server.url}/v1/jobs"
        assert page.evaluate(send, [jobs, with_token]) == [201, True]
        assert page.evaluate(send, [jobs, {"credentials": "include"}]) == "blocked"
        page.goto(site.url.replace("127.0.0.1", "localhost"))
        assert page.evaluate(send, [jobs, with_token]) == "blocked"
    assert len(cluster.client.jobs()) == 1
