"""An MCP server over HTTP as many are written: with sessions, and 400 for one that it forgot."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROOT_UNION = {
    "anyOf": [
        {"properties": {"$filter": {"type": "string"}}, "required": ["$filter"]},
        {"properties": {"ids": {"type": "array"}}, "required": ["ids"]},
    ]
}


class LegacyServer(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.sessions, self.calls = set(), []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session, method = self.headers.get("Mcp-Session-Id"), message["method"]
        if method == "initialize":
            self.server.sessions.add(session := uuid.uuid4().hex)
            about = {"name": "legacy", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result |= {"serverInfo": about}
        elif session not in self.server.sessions:
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            return self._send(400, {"id": None, "error": error})
        elif method == "tools/list":
            result = {"tools": [{"name": "find", "inputSchema": {"type": "object"} | ROOT_UNION}]}
        elif method == "tools/call":
            self.server.calls.append(message["params"]["arguments"])
            result = {"content": [{"type": "text", "text": "Found."}]}
        else:
            return self._send(202, {})
        return self._send(200, {"id": message["id"], "result": result}, session)

    def _send(self, status, body, session=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0"} | body).encode())

    def log_message(self, *_):
        pass
