"""A team with documents to index, on a Redis that outlives it."""

from harness.cluster import Cluster

TEAM = "name: library\nworkers: {reader: {description: Reads.}}\n"


class Library(Cluster):
    def embed_with(self, embeddings, name="small"):
        models = f"models: {{vectors: {{name: 'openai:{name}', base_url: '{embeddings.url}'}}}}\n"
        self.team(TEAM + models + "search: {embeddings: vectors}")

    def index(self, path="docs", **how):
        return self.client.index(self.folder / path, **how)

    def put(self, scope=None, **texts):
        for name, text in texts.items():
            self.write(f"docs/{name}.md", text)
        return self.index(scope=scope)

    def find(self, query, top=5, **how):
        return [hit.source for hit in self.client.search(query, top, **how)]

    def close(self):
        self._forget_client()
        for process in self.processes:
            process.kill()
