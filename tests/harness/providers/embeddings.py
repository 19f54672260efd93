"""A scripted embedding model, served over HTTP on loopback in OpenAI's format.

A text's vector counts its words of each topic in TOPICS, so a test knows what is near what.
"""

import re

from chordal.testing.server import Response, Server
from harness.model import Failure

TOPICS = [{"dog", "puppy", "hound"}, {"car", "automobile"}, {"money", "cash"}]


class Embeddings:
    def __init__(self):
        self._server = Server(self._respond)
        self.url = f"{self._server.url}/v1"
        self.reset()

    def reset(self):
        self.script = lambda texts: None
        """May block, or return a `Failure` or vectors in place of the usual ones."""
        self.padding = 0
        self.reports_usage = True
        """If so, a word is a token."""
        self.texts = []
        self.keys = set()

    def vector(self, text):
        words = re.findall(r"\w+", text.lower())
        counts = [float(sum(word in topic for word in words)) for topic in TOPICS]
        return [*counts, *[0.0] * self.padding]

    def close(self):
        self._server.close()

    def _respond(self, path, headers, asked):
        self.keys.add(headers.get("authorization"))
        reply = self.script(asked["input"])
        if isinstance(reply, Failure):
            return Response.of({"error": {"message": reply.message}}, reply.status, reply.headers)
        self.texts += asked["input"]
        vectors = reply or map(self.vector, asked["input"])
        data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        words = sum(len(text.split()) for text in asked["input"])
        usage = {"prompt_tokens": words, "total_tokens": words} if self.reports_usage else None
        return Response.of({"model": asked["model"], "data": data, "usage": usage})
