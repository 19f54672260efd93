"""A scripted model, served over HTTP on loopback. It is no model: a test says what it replies.

A script is a function from an `Asked` to a string, a `Call`, a list of calls, a `Reply` or a
`Failure`. It runs on the request's own thread, so it may block to hold a call in flight.
"""

import contextlib
import json
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import formats
from harness.formats import Call, Reply


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)
    """Further fields of the error, or other values for them."""


class HangUp:
    """The server reads the request, and closes the connection."""


def call(tool, /, **arguments):
    return Call(tool, arguments)


def subtask(id, worker, instruction=None, **more):
    return {"id": id, "worker": worker, "instruction": instruction or f"Do {id}.", **more}


def delegate(*subtasks):
    return call("delegate", subtasks=list(subtasks))


def finish(answer="finished", **more):
    return call("finish", answer=answer, **more)


def steps(*replies):
    """A script that gives these replies in order, and then the last one again."""

    def script(asked):
        reply = replies[min(asked.step, len(replies) - 1)]
        return reply(asked) if callable(reply) else reply

    return script


class Model:
    def __init__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.lock = threading.Lock()
        self._gates = []
        self.reset()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        for gate in self._gates:
            gate.set()
        self.supervisor = lambda asked: Failure(400, "no script for the supervisor")
        self.worker = lambda asked: f"Result of: {asked.prompt}"
        self.asked = []
        self.errors = []
        self.in_flight = self.most_in_flight = 0

    def gate(self):
        """An event for a script to wait on. It opens when the test ends, if not before."""
        self._gates.append(threading.Event())
        return self._gates[-1]

    @property
    def by_supervisor(self):
        return [asked for asked in self.asked if asked.is_supervisor]

    @property
    def by_workers(self):
        return [asked for asked in self.asked if not asked.is_supervisor]

    def close(self):
        self.reset()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, asked):
        with self.lock:
            asked.at = time.monotonic()
            log = self.asked
            log.append(asked)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return (self.supervisor if asked.is_supervisor else self.worker)(asked)
        except Exception:
            self.errors.append(traceback.format_exc())
            return Failure(400, "the script raised")
        finally:
            with self.lock:
                self.in_flight -= log is self.asked


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def handle_error(self, *_):
        pass  # Tests kill its clients.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = formats.read(self.path.partition("?")[0], headers, body)
        match self.server.model.respond(asked):
            case Failure(status, message, code, headers, more):
                error = {"message": message, "type": code, "code": code} | more
                return self._send(status, {"type": "error", "error": error}, headers)
            case HangUp():
                self.close_connection = True
                return None
            case str() as text:
                reply = Reply(text)
            case Call() as one:
                reply = Reply(calls=[one])
            case list() as calls:
                reply = Reply(calls=calls)
            case reply:
                pass
        asked.answered = True
        return self._send(200, formats.write(asked, reply), {})

    def _send(self, status, body, headers):
        content = json.dumps(body).encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, str(value))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
