"""How often the top passages hold the answer to a HotpotQA question.

    python benchmarks/retrieval_quality.py ../shared/data/multihop

Needs the `embeddings` extra. Each distinct paragraph becomes one file, indexed on a local cluster
of its own. Yes/no questions are left out, since no passage holds their answer.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from pathlib import Path

from chordal.files import index
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.team import search
from chordal_cluster.search import ranking, replica
from chordal_cluster.search.embedding.calls import TeamPays
from chordal_cluster.search.embedding.embedder import Embedder
from chordal_cluster.settings import Settings
from chordal_cluster.store.search import StoredIndex

TEAM = """
name: quality
search: {embeddings: local}
workers: {reader: {description: Reads.}}
"""


async def measure(items: list[dict], folder: Path, top: int, titles: bool) -> None:
    paragraphs = dict(pair for item in items for pair in item["context"])
    (folder / "team.yaml").write_text(TEAM)
    (folder / "docs").mkdir()
    for number, (title, text) in enumerate(paragraphs.items()):
        (folder / "docs" / f"{number:04}.md").write_text(f"# {title}\n\n{text}" if titles else text)
    questions = [item for item in items if item["answer"] not in ("yes", "no")]

    cluster = ClusterHandle(Settings.read(team=folder))
    try:
        began = time.perf_counter()
        done = await index.index(cluster, folder / "docs")
        seconds = time.perf_counter() - began
        print(f"Indexed {done.files:,} files as {done.passages:,} passages in {seconds:.0f} s.")
        stored = StoredIndex((await cluster.jobs()).connection, cluster.team.index_name, None)
        indexes = [await replica.current(stored, await stored.head())]
        embedder = Embedder.of(
            cluster.team, TeamPays(stored.connection, cluster.team, None, "search")
        )
        found = dict.fromkeys(["keyword", "embedding", "fused"], 0)
        for item in questions:
            question = item["question"]
            (vector,) = await embedder.embed([question], "query")
            for way, hits in (
                ("keyword", ranking.rank(indexes, question, None, top)),
                ("embedding", ranking.rank(indexes, "", vector, top)),
                ("fused", await search.search(cluster, question, top)),
            ):
                found[way] += any(item["answer"].lower() in hit.text.lower() for hit in hits)
    finally:
        await cluster.close(grace=0)
    for way, count in found.items():
        print(f"{way:10} {count} of {len(questions)} in the top {top}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of HotpotQA items, as .jsonl")
    parser.add_argument("--top", type=int, default=5)
    parser.add_argument("--no-titles", action="store_true", help="files hold the paragraph alone")
    given = parser.parse_args()
    files = sorted(given.data.glob("*.jsonl"))
    items = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    if not items:
        parser.error(f"{given.data} holds no .jsonl file of questions")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("CHORDAL_REDIS_URL", None)
        os.environ["CHORDAL_HOME"] = f"{folder}/home"
        asyncio.run(measure(items, Path(folder), given.top, not given.no_titles))


if __name__ == "__main__":
    main()
