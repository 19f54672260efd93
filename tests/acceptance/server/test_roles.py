"""Every route of the server, against every role."""

import json

import pytest

from chordal.server import app
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.settings import Settings
from harness.server import events
from harness.teams import shop

TEAM, CODE = shop.TEAM + "memory: true\n", shop.CODE
ANYONE, ALL = "nobody user approver viewer operator", "user viewer operator"
SIGNED_IN, DECIDERS = f"approver {ALL}", "approver operator"
WRITERS, STAFF, OPERATOR = "user operator", "viewer operator", "operator"
CHAT = {"model": "shop", "messages": [{"role": "user", "content": "Say hi"}]}
MCP = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
# The route, who may use it, its body, and the goal of the job that it needs.
ROUTES = [
    ("GET /healthz", ANYONE),
    ("GET /openapi.json", ANYONE),
    ("GET /sign-in", ANYONE),
    ("POST /sign-in", ANYONE),
    ("GET /static/{version}/{name}", ANYONE),
    ("POST /sign-out", SIGNED_IN),
    ("GET /", SIGNED_IN),
    ("GET /chat", ALL),
    ("GET /chat/all", ALL),
    ("GET /chat/files/{job}", ALL),
    ("GET /jobs", STAFF),
    ("GET /new", OPERATOR),
    ("GET /new/table", OPERATOR),
    ("GET /money", STAFF),
    ("GET /money/audit", STAFF),
    ("GET /inbox/review", DECIDERS),
    ("GET /inbox/{request}/document", f"approver {STAFF}", None, "Refund it"),
    ("GET /inbox", f"approver {STAFF}"),
    ("GET /inbox/{request}", f"approver {STAFF}", None, "Refund it"),
    ("GET /cluster", STAFF),
    ("GET /jobs/{job}", STAFF),
    ("GET /jobs/{job}/timeline", STAFF),
    ("GET /jobs/{job}/files", STAFF),
    ("GET /jobs/{job}/cost", STAFF),
    ("GET /jobs/{job}/fork", OPERATOR),
    ("GET /jobs/{job}/document", STAFF),
    ("GET /jobs/{job}/subtasks/{number}", STAFF),
    ("POST /v1/jobs", WRITERS, {"goal": "Say hi"}),
    ("GET /v1/jobs", ALL),
    ("GET /v1/jobs/{job}", ALL),
    ("DELETE /v1/jobs/{job}", OPERATOR),
    ("GET /v1/jobs/{job}/events", ALL),
    ("POST /v1/jobs/{job}/pause", OPERATOR, None, "Ask me"),
    ("POST /v1/jobs/{job}/resume", OPERATOR, None, "Ask me"),
    ("POST /v1/jobs/{job}/cancel", WRITERS, None, "Ask me"),
    ("POST /v1/jobs/{job}/send", OPERATOR, {"name": "paid"}, "Ask me"),
    ("POST /v1/jobs/{job}/tell", WRITERS, {"text": "Hurry."}, "Ask me"),
    ("POST /v1/jobs/{job}/fork", OPERATOR, {"redo": ["a"]}),
    ("DELETE /v1/jobs/{job}/memory", OPERATOR),
    ("GET /v1/jobs/{job}/diff", ALL),
    ("GET /v1/jobs/{job}/patch", ALL),
    ("GET /v1/jobs/{job}/files", ALL),
    ("GET /v1/jobs/{job}/files/{path:path}", ALL),
    ("GET /v1/jobs/{job}/plan", STAFF),
    ("GET /v1/jobs/{job}/tables/{group:path}", STAFF),
    ("GET /v1/jobs/{job}/export", STAFF),
    ("GET /v1/jobs/{job}/report", STAFF),
    ("GET /v1/requests", SIGNED_IN),
    ("POST /v1/requests/approve", DECIDERS, {"requests": ["a" * 13]}),
    ("POST /v1/requests/reject", DECIDERS, {"requests": ["a" * 13]}),
    ("POST /v1/requests/{request}/approve", DECIDERS, None, "Refund it"),
    ("POST /v1/requests/{request}/reject", DECIDERS, None, "Refund it"),
    ("POST /v1/requests/{request}/answer", f"user {DECIDERS}", {"text": "That."}, "Ask me"),
    ("GET /v1/requests/{request}", f"approver {STAFF}", None, "Refund it"),
    ("GET /v1/budget", ALL),
    ("POST /v1/budget", OPERATOR, {"scope": "other", "set": {"tokens": 5}}),
    ("GET /v1/usage", STAFF),
    ("GET /v1/audit", STAFF),
    ("GET /v1/team", STAFF),
    ("GET /v1/workers", STAFF),
    ("GET /v1/schedules", STAFF),
    ("GET /v1/spending", STAFF),
    ("GET /v1/tokens", OPERATOR),
    ("POST /v1/tokens", OPERATOR, {"name": "new", "role": "viewer"}),
    ("DELETE /v1/tokens/{name}", OPERATOR),
    ("DELETE /v1/scopes/{scope:path}", OPERATOR),
    ("GET /v1/models", ALL),
    ("GET /v1/models/{model}", ALL),
    ("POST /v1/chat/completions", WRITERS, CHAT),
    ("POST /mcp", ALL, MCP),
]


def routes_of(router):
    for route in router.routes:
        if inner := getattr(route, "original_router", None):
            yield from routes_of(inner)
        else:
            yield from (f"{m} {route.path}" for m in set(route.methods or ["POST"]) - {"HEAD"})


def test_the_table_has_every_route(cluster):
    built = app.build(
        ClusterHandle(Settings.read(cluster.redis.url, cluster.team(TEAM, CODE).folder, None))
    )
    assert sorted(routes_of(built.router)) == sorted(each[0] for each in ROUTES)


def address(server, running, route, goal, tmp_path):
    fields = {"version": "1", "number": 1, "path:path": "notes.html", "model": "shop"}
    fields["group:path"] = "rows"
    fields |= {
        "scope:path": "other",
        "name": "icon.svg" if "static" in route else server.token().name,
    }
    if "{job}" in route or "{request}" in route:
        (tmp_path / shop.CARD).write_text("The call names this file.")
        each = [{"id": "rows", "each": "$input"}] if "/tables/" in route else None
        job = running.run(goal, scope="own", workspace=tmp_path, plan=each, input=each and [1])
        fields |= {"job": job.id, "request": job.requests and job.requests[0].id}
    for name, value in fields.items():
        route = route.replace(f"{{{name}}}", str(value))
    return with_query(route).split()


def with_query(route):
    return route.replace("/document", f"/document?path={shop.CARD}")


@pytest.mark.parametrize("row", ROUTES, ids=[each[0] for each in ROUTES])
def test_only_its_roles_may_use_a_route(server, running, model, tmp_path, row):
    shop.script(model)
    route, allowed, body, goal = (*row, *(None, None, None, "File it")[len(row) :])
    is_changed = True
    for role in ANYONE.split():
        if is_changed:
            method, path = address(server, running, route, goal, tmp_path)
        http = server.http(role != "nobody" and role, scope="own" if role == "user" else None)
        form = {"token": server.token().token} if route == "POST /sign-in" else None
        status = http.request(method, path, json=body, data=form).status_code
        expected = "allowed" if role in allowed.split() else 401 if role == "nobody" else 403
        assert (role, "allowed" if status < 400 else status) == (role, expected)
        is_changed = method != "GET" and expected == "allowed"


def test_another_scopes_id_is_like_one_that_does_not_exist(server, running, model):
    shop.script(model)
    job = running.run("Ask me", scope="own")
    for role in ALL.split():
        http = server.http(role, scope="stranger")
        for route, _, *more in ROUTES:
            if "{job}" in route or "/v1/requests/{request}" in route:
                replies = [
                    http.request(*filled(route, *names).split(), json=more[0] if more else None)
                    for names in ((job.id, job.requests[0].id), ("a" * 13, "a" * 13))
                ]
                assert [each.status_code for each in replies] == [404, 404], (role, route)
                assert replies[0].text == replies[1].text
        for path in ("/v1/jobs", "/v1/jobs?scope=own", "/v1/requests", "/v1/requests?scope=own"):
            assert http.get(path).json()["items"] == []
    assert [
        each.status_code for each in (http.get("/v1/tokens"), http.delete("/v1/scopes/own"))
    ] == [403, 403]


def filled(route, job, request):
    return (
        with_query(route)
        .replace(":path", "")
        .format(job=job, request=request, path="x", number=1, group="x")
    )


@pytest.mark.parametrize(
    "field",
    [
        {"plan": []},
        {"context": {}},
        {"scope": "other"},
        {"model": "x"},
        {"limits": {}},
        {"check": "id"},
        {"fields": ["a"]},
        {"as_staff": True},
    ],
    ids=str,
)
def test_a_user_gives_none_of_an_operators_fields(server, field):
    reply = server.http("user", scope="own").post("/v1/jobs", json={"goal": "Say hi", **field})
    assert reply.status_code == 403


def test_a_user_sees_no_instruction_output_or_argument_and_decides_no_approval(
    server, running, model
):
    shop.script(model)
    user, job = server.http("user", scope="own"), running.run("Refund it", scope="own", thread="t")

    def seen():
        with user.stream("GET", f"/v1/jobs/{job.id}/events?text=true") as reply:
            heard = json.dumps(list(events(reply)))
        paths = (f"/v1/jobs/{job.id}", "/v1/jobs", "/v1/requests", "/chat?thread=t")
        return heard + "".join(user.get(path).text for path in paths)

    path = f"/v1/requests/{job.requests[0].id}"
    assert user.post(f"{path}/answer", json={"text": "Yes."}).status_code == 403
    before = seen()
    running.client.approve(job.requests[0].id)
    assert running.wait(job.id).subtasks[0].output == "Refund 1 was made."
    assert [
        each for each in (shop.CARD, "secret instruction", "was made") if each in before + seen()
    ] == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "same-origin", "origin": "https://behind.proxy"}, 201),
    ],
)
def test_a_cookie_changes_nothing_from_another_origin(server, headers, status):
    browser = server.http(None)
    signed = browser.post("/sign-in", data={"token": server.token().token, "then": "//else.where"})
    assert signed.headers["location"] == "/"
    assert {"HttpOnly", "SameSite=lax"} <= set(signed.headers["set-cookie"].split("; "))
    assert browser.post("/v1/jobs", json={"goal": "Say hi"}, headers=headers).status_code == status
