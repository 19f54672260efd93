"""A scripted embedding model, served over HTTP on loopback in OpenAI's format.

A text's vector counts its words of each topic in TOPICS, so a test knows what is near what.
"""

import json
import re
import threading

from harness.model import Failure, _Handler, _Server

TOPICS = [{"dog", "puppy", "hound"}, {"car", "automobile"}, {"money", "cash"}]


class Embeddings:
    def __init__(self):
        self._server = _Server(("127.0.0.1", 0), _EmbeddingsHandler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.reset()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def reset(self):
        self.script = lambda texts: None
        """May block, or return a `Failure` or vectors in place of the usual ones."""
        self.padding = 0
        self.texts = []
        self.keys = set()

    def vector(self, text):
        words = re.findall(r"\w+", text.lower())
        counts = [float(sum(word in topic for word in words)) for topic in TOPICS]
        return [*counts, *[0.0] * self.padding]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _EmbeddingsHandler(_Handler):
    def do_POST(self):
        model = self.server.model
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.keys.add(self.headers["Authorization"])
        reply = model.script(asked["input"])
        if isinstance(reply, Failure):
            return self._send(reply.status, {"error": {"message": reply.message}}, reply.headers)
        model.texts += asked["input"]
        vectors = reply or map(model.vector, asked["input"])
        data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return self._send(200, {"model": asked["model"], "data": data, "usage": usage}, {})
