"""The HTTP server on loopback that stands where a provider would."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass
class Response:
    status: int
    body: bytes | Iterator[bytes]
    """Pieces are sent as they come, and the connection is then closed."""
    headers: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: object, status: int = 200, headers: dict[str, Any] | None = None) -> Self:
        return cls(status, json.dumps(data).encode(), headers or {})


Respond = Callable[[str, dict[str, str], Any], Response | None]
"""From a path, headers and a JSON body. It runs on the request's own thread. Null hangs up."""


class Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self, respond: Respond, host: str = "127.0.0.1") -> None:
        super().__init__((host, 0), _Handler)
        self.respond = respond
        self.url = f"http://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Its clients are killed at the end of each test."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked_with = {name.lower(): value for name, value in self.headers.items()}
        if (response := self.server.respond(self.path.partition("?")[0], asked_with, body)) is None:
            self.close_connection = True
            return
        body, usual = response.body, {"Content-Type": "text/event-stream", "Connection": "close"}
        if isinstance(body, bytes):
            usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        with contextlib.suppress(OSError):
            self.send_response(response.status)
            for name, value in (usual | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    def log_message(self, *_: Any) -> None:
        pass
