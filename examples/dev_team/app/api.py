"""A notes app, as WSGI. Serve it with: python api.py"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from wsgiref.simple_server import make_server

import auth

NOTES = {"demo": ["Water the plants."]}
Reply = tuple[str, Any, list[tuple[str, str]]]


def login(request: dict[str, Any]) -> Reply:
    given = json.loads(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])))
    proof = auth.log_in(given["name"], given["password"])
    if proof is None:
        return "401 Unauthorized", {"error": "Wrong name or password."}, []
    return "200 OK", {}, [("Set-Cookie", f"session={proof}; HttpOnly")]


def notes(request: dict[str, Any]) -> Reply:
    user = auth.user_of(request.get("HTTP_COOKIE", "").removeprefix("session="))
    if user is None:
        return "401 Unauthorized", {"error": "Log in first."}, []
    return "200 OK", NOTES[user], []


def app(request: dict[str, Any], start: Callable[..., Any]) -> list[bytes]:
    route = {"POST /login": login, "GET /notes": notes}.get(
        f"{request['REQUEST_METHOD']} {request['PATH_INFO']}"
    )
    if route is None:
        start("200 OK", [("Content-Type", "text/html")])
        return [(Path(__file__).parent / "static" / "index.html").read_bytes()]
    status, body, headers = route(request)
    start(status, [("Content-Type", "application/json"), *headers])
    return [json.dumps(body).encode()]


if __name__ == "__main__":
    make_server("127.0.0.1", 8000, app).serve_forever()
