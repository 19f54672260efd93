"""Time and memory of `index` and `search` at a given number of passages.

    python benchmarks/retrieval_scale.py 100000

The text is generated, with Zipf's word frequencies. So are the vectors: a server on loopback
answers each text with 384 random numbers. All else is real, on a local cluster of its own.
"""

import argparse
import base64
import json
import multiprocessing
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
import redis

import chordal
from chordal.local.redis_server import LocalRedis

DIMENSIONS = 384
VOCABULARY = 100_000
PASSAGE_WORDS = 100
QUERY_WORDS = 12
QUERIES = 200
TEAM = """
name: scale
models: {{generated: {{name: "openai:generated", base_url: "http://127.0.0.1:{port}/v1"}}}}
search: {{embeddings: generated}}
workers: {{reader: {{description: Reads.}}}}
"""


class GeneratedVectors(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = []
        for position, text in enumerate(asked["input"]):
            vector = np.random.default_rng(zlib.crc32(text.encode())).random(DIMENSIONS, "f4")
            data.append({"index": position, "embedding": base64.b64encode(vector).decode()})
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        body = json.dumps({"model": asked["model"], "data": data, "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def write_files(folder: Path, passages: int, per_file: int) -> list[str]:
    """Returns queries. No word is a stop word, so each query matches nearly every passage."""
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfgklmnoprtu", k=6)) for _ in range(VOCABULARY)]
    weights = np.cumsum(1 / np.arange(1, VOCABULARY + 1)).tolist()

    def text(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=length))

    folder.mkdir()
    for number in range(passages // per_file):
        sections = (f"# {text(3)}\n\n{text(PASSAGE_WORDS)}\n\n" for _ in range(per_file))
        (folder / f"{number}.md").write_text("".join(sections))
    return [text(QUERY_WORDS) for _ in range(QUERIES)]


def seconds(function, *arguments, **named) -> float:
    began = time.perf_counter()
    function(*arguments, **named)
    return time.perf_counter() - began


def show(what: str, value: float, unit: str) -> None:
    print(f"{what:40} {value:8,.1f} {unit}", flush=True)


def measure(folder: Path, url: str, queries: list[str]) -> None:
    copy = folder / "home" / "knowledge"
    command = [sys.executable, "-m", "chordal", "search", "--team", folder, "--redis", url]

    def one_shot() -> float:
        return seconds(subprocess.run, [*command, queries[0]], check=True, capture_output=True)

    with chordal.Client(folder, redis=url) as client:
        show("index", seconds(client.index, folder / "docs"), "s")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        show("peak memory of that", peak / (1e6 if sys.platform == "darwin" else 1e3), "MB")
        show("index again, nothing changed", seconds(client.index, folder / "docs"), "s")
        client.search(queries[0])
        times = sorted(seconds(client.search, query) * 1000 for query in queries)
        show("warm search, median", statistics.median(times), "ms")
        show("warm search, 95th percentile", times[len(times) * 95 // 100], "ms")
        show("warm search, slowest", times[-1], "ms")
        show("memory after searching", psutil.Process().memory_info().rss / 1e6, "MB")
    show("Redis", redis.Redis.from_url(url).info("memory")["used_memory"] / 1e6, "MB")
    show("this machine's copy", sum(each.stat().st_size for each in copy.rglob("*")) / 1e6, "MB")
    show("one `chordal search`", one_shot(), "s")
    shutil.rmtree(copy)
    show("the first on a new machine", one_shot(), "s")
    (folder / "team.yaml").write_text("name: scale\nworkers: {reader: {description: Reads.}}")
    show("one `chordal search`, by keyword", one_shot(), "s")
    show("load average", os.getloadavg()[0], "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("passages", type=int)
    parser.add_argument("--per-file", type=int, default=10, help="passages in each file")
    given = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), GeneratedVectors)
    serving = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    serving.start()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CHORDAL_HOME"] = str(folder / "home")
        (folder / "team.yaml").write_text(TEAM.format(port=server.server_port))
        queries = write_files(folder / "docs", given.passages, given.per_file)
        local = LocalRedis()
        local.hold()
        try:
            measure(folder, local.url, queries)
        finally:
            local.release()
    serving.terminate()


if __name__ == "__main__":
    main()
