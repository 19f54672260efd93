"""Which pages, proxies and clients the server understands, and which it refuses."""

import json

import pytest

import chordal
from harness.teams import shop

SHOP = "https://shop.example"
TEAM = shop.TEAM.replace("upload_mb: 1", "origins: ['HTTPS://Shop.example:443/']")
CODE = shop.CODE
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"accept": "application/json, text/event-stream"}
ASKS = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
TOOLS = [{"type": "function", "function": {"name": "get_current_timestamp", "parameters": {}}}]


def shared(reply):
    return {k[21:]: v for k, v in reply.headers.items() if k.startswith("access-control-allow-")}


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/chat/completions", "/mcp"])
def test_only_a_listed_origin_passes_a_preflight(server, path):
    listed, other = (
        server.http(None).options(path, headers=ASKS | {"origin": each})
        for each in (SHOP, f"{SHOP}.else.example")
    )
    assert (listed.status_code, shared(listed)["origin"]) == (200, SHOP)
    assert (shared(listed)["headers"], "credentials" in shared(listed)) == ("authorization", False)
    assert (other.status_code, shared(other)) == (403, {})


def test_a_listed_origin_reads_replies_and_errors_but_no_page(server):
    http, origin = server.http(), {"origin": SHOP, "sec-fetch-site": "cross-site"}
    for path, status in (("/v1/jobs", 200), ("/v1/jobs/none", 404)):
        reply = http.get(path, headers=origin)
        assert (reply.status_code, shared(reply)) == (status, {"origin": SHOP})
    assert shared(http.get("/jobs", headers=origin)) == {}
    assert shared(http.get("/v1/jobs", headers={"origin": "https://else.example"})) == {}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_listed_origin_cannot_use_the_cookie(server, method):
    browser = server.http(None)
    browser.post("/sign-in", data={"token": server.token().token})
    headers = {"origin": SHOP, "sec-fetch-site": "same-site"}
    assert browser.request(method, "/v1/jobs", json={}, headers=headers).status_code == 403
    assert browser.get("/jobs", headers={"sec-fetch-site": "cross-site"}).status_code == 200


@pytest.mark.parametrize("origin", ["*", "shop.example", f"{SHOP}/app", "https://*.example"])
def test_what_is_no_origin_is_refused_in_the_team_file(cluster, origin):
    cluster.team(shop.TEAM.replace("upload_mb: 1", f"origins: ['{origin}']"), CODE)
    with pytest.raises(chordal.InputError, match=r"origins\[0\]: should be like https://"):
        cluster.client.team()


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_mcp_is_served_to_programs_and_to_its_own_and_listed_origins(server, path):
    for headers in ({}, {"origin": SHOP}, {"origin": server.url}):
        reply = server.http().post(path, json=PING, headers=ACCEPT | headers)
        assert (reply.status_code, reply.json()["result"]) == (200, {})


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "DELETE", "OPTIONS", "PUT"])
def test_a_foreign_origin_at_mcp_gets_403_on_every_method(server, method, path):
    rebound = {"origin": "http://else.example:8300", "host": "else.example:8300"}
    for headers in ({"origin": "https://else.example"}, {"origin": "null"}, rebound):
        for http in (server.http(), server.http(None)):
            with http.stream(method, path, json=PING, headers=ACCEPT | headers) as reply:
                assert reply.status_code == 403


@pytest.mark.parametrize(
    ("values", "is_secure"),
    [
        (["https, http"], True),
        (["HTTPS,http,http"], True),
        (["https", "http"], True),
        (["http, https"], False),
        (["http", "https"], False),
        ([], False),
    ],
)
def test_the_first_forwarded_scheme_decides_if_the_cookie_is_secure(server, values, is_secure):
    headers = [("x-forwarded-proto", each) for each in values]
    reply = server.http(None).post(
        "/sign-in", data={"token": server.token().token}, headers=headers
    )
    assert ("Secure" in reply.headers["set-cookie"].split("; ")) == is_secure


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({}, 200),
        ({"tool_choice": "auto", "parallel_tool_calls": True}, 200),
        ({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto"}}}, 200),
        ({"functions": [{"name": "f"}]}, 200),
        ({"tool_choice": "required"}, 422),
        ({"tool_choice": TOOLS[0]}, 422),
        ({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required"}}}, 422),
        ({"function_call": {"name": "f"}}, 422),
    ],
    ids=str,
)
def test_a_chat_apps_tools_are_ignored_unless_one_is_forced(server, model, more, status):
    shop.script(model)
    chat = {"model": "shop", "messages": [{"role": "user", "content": "Say hi"}], "tools": TOOLS}
    reply = server.http().post("/v1/chat/completions", json=chat | more)
    assert (reply.status_code, '"content":"hi"' in reply.text) == (status, status == 200)
    assert "get_current_timestamp" not in json.dumps([each.body for each in model.asked])
