"""Bodies that are within their size limit, and as costly to read as we know how to make them."""

import json
import resource
from collections.abc import Callable
from dataclasses import dataclass

import psutil

MB = 2**20
TEAM = """
name: heavy
supervisor: {merge: collect}
server: {user_stored_mb: 4000, user_unfinished_jobs: 1000}
workers: {w: {function: "tools.py:work"}}
"""
CODE = "def work(assignment): return 1"
JSON, FORM = "application/json", "multipart/form-data; boundary=b"
JOBS, CHAT = "/v1/jobs", "/v1/chat/completions"


@dataclass(frozen=True)
class Heavy:
    path: str
    make: Callable[[], str]
    status: int
    role: str | None = "user"
    kind: str = JSON

    def post(self, http, content):
        headers = {"content-type": self.kind, "accept": "application/json, text/event-stream"}
        return http.post(self.path, content=content, headers=headers, timeout=300)


def cap_memory(server):
    """Of address space, which is stricter than a container's limit."""
    psutil.Process(server.process.pid).rlimit(resource.RLIMIT_AS, (1500 * MB,) * 2)


def many(item, count):
    return f"[{','.join([item] * count)}]"


def keys(count):
    return ",".join(f'"k{n}":1' for n in range(count))


def form(*parts):
    """Each is a name, its content and perhaps a file's name."""
    written = (
        f'--b\r\ncontent-disposition:form-data;name="{name}"'
        + "".join(f';filename="{each}"' for each in file)
        + f"\r\n\r\n{content}\r\n"
        for name, content, *file in [("goal", "Go."), *parts]
    )
    return "".join(written) + "--b--\r\n"


def job(**fields):
    return "{" + ",".join(['"goal":"Go."', *(f'"{k}":{v}' for k, v in fields.items())]) + "}"


def chat(messages, more=""):
    return f'{{"model":"heavy","messages":{messages}{more}}}'


def mcp(arguments):
    call = f'{{"name":"submit","arguments":{arguments}}}'
    return f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{call}}}'


def unknown_after():
    return job(plan=json.dumps([{"id": "x" * 500, "after": [f"s{n}" for n in range(10**6)]}]))


SMALL = {
    "empty messages": Heavy(CHAT, lambda: chat(many("{}", 1_300_000)), 413),
    "fewer empty messages": Heavy(CHAT, lambda: chat(many("{}", 99_000)), 422),
    "empty parts of a message": Heavy(
        CHAT, lambda: chat(f'[{{"role":"user","content":{many("{}", 99_000)}}}]'), 422
    ),
    "many messages, and the last is wrong": Heavy(
        CHAT, lambda: chat(many(f'{{"role":"assistant","content":"{"a" * 150}"}}', 19_000)), 422
    ),
    "a plan of numbers": Heavy(JOBS, lambda: job(plan=many("1", 1_950_000)), 413),
    "a shorter plan of numbers": Heavy(JOBS, lambda: job(plan=many("1", 10_000)), 422, "operator"),
    "fewer unknown keys": Heavy(JOBS, lambda: f"{{{keys(251_000)}}}", 422),
    "unknown keys of a message": Heavy("/v1/jobs/a/tell", lambda: f"{{{keys(49_000)}}}", 422),
    "numbers to redo": Heavy(
        "/v1/jobs/a/fork", lambda: f'{{"redo":{many("1", 99_000)}}}', 422, "operator"
    ),
    "deep nesting": Heavy(CHAT, lambda: chat("[" * 50_000 + "]" * 50_000), 422),
    "MCP, tiny values": Heavy("/mcp", lambda: mcp(job(input=many("{}", 1_300_000))), 413),
    "MCP, unknown keys": Heavy("/mcp", lambda: mcp(f"{{{keys(49_000)}}}"), 200),
    "MCP, a batch": Heavy("/mcp", lambda: many("{}", 99_000), 400),
    "parts at sign-in": Heavy("/sign-in", lambda: form(*[("a", "")] * 300), 401, None, FORM),
}
LARGE = {
    "MCP, tiny values as text": Heavy(
        "/mcp", lambda: mcp(job(input=f'"{many("{}", 1_300_000)}"')), 200
    ),
    "tiny values": Heavy(JOBS, lambda: job(input=many("{}", 21 * MB)), 413),
    "unknown keys": Heavy(JOBS, lambda: f"{{{keys(990_000)}}}", 422),
    "a repeated key": Heavy(JOBS, lambda: job(input=f'{{{keys(990_000)},"k1":1}}'), 422),
    "long numbers": Heavy(JOBS, lambda: job(input=many("9" * 4000, 8000)), 413),
    "escapes": Heavy(JOBS, lambda: job(input='"' + "\\n," * 21 * MB + '"'), 413),
    "wide text, too long": Heavy(JOBS, lambda: job(input=f'"🙂{"a" * 63 * MB}"'), 413),
    "wide text": Heavy(JOBS, lambda: job(input=f'"🙂{"a" * 31 * MB}"', thread='"t"'), 201),
    "nested lists": Heavy(JOBS, lambda: job(input=many("[[[]]]", 660_000)), 201),
    "small objects": Heavy(JOBS, lambda: job(input=many('{"a":{}}', 660_000), id='"o"'), 201),
    "one large object": Heavy(JOBS, lambda: job(input=f"{{{keys(990_000)}}}", id='"k"'), 201),
    "floats": Heavy(JOBS, lambda: job(input=many("1.234567e-300", 1_990_000), id='"f"'), 201),
    "a plan of unknown keys": Heavy(
        JOBS, lambda: job(plan=many(f"{{{keys(98)}}}", 10_000)), 422, "operator"
    ),
    "a plan of unknown ids": Heavy(JOBS, unknown_after, 422, "operator"),
    "each over 500,000": Heavy(
        JOBS, lambda: job(plan='[{"each":"$input"}]', input=many("1", 500_000)), 422, "operator"
    ),
    "a form of tiny values": Heavy(
        JOBS, lambda: form(("input", many("{}", 21 * MB))), 413, kind=FORM
    ),
    "a form of too many parts": Heavy(
        JOBS, lambda: form(*[("files", "", "a")] * 900_000), 422, kind=FORM
    ),
    "50,000 files": Heavy(
        JOBS, lambda: form(*(("files", n, f"f{n}") for n in range(50_000))), 201, kind=FORM
    ),
    "deep paths": Heavy(
        JOBS,
        lambda: form(*(("files", "", f"{n}/{'abcdefgh/' * 98}f") for n in range(50_000))),
        201,
        kind=FORM,
    ),
    "one file of near boundaries": Heavy(
        JOBS, lambda: form(("files", "\r\n--bx" * 10 * MB, "a")), 201, kind=FORM
    ),
    "one file": Heavy(JOBS, lambda: form(("files", "a" * 63 * MB, "a")), 201, kind=FORM),
}
