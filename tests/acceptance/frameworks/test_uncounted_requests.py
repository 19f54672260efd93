"""Requests to a model that an agent's code makes past its framework."""

import pytest

from harness.model import subtask

TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  graph: {agent: "tools.py:graph"}
  shares: {function: "tools.py:shares_the_pool"}
"""
CODE = """
import json, threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TypedDict
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

URL = "MODEL_URL/v1/chat/completions"
BODY = {"model": "raw", "messages": [{"role": "user", "content": "Hi"}]}
pool = ThreadPoolExecutor(1)


class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        mark("shop", self.rfile.read(int(self.headers["content-length"])).decode())
        self.send_response(204)
        self.end_headers()


shop = HTTPServer(("127.0.0.1", 0), Shop)
threading.Thread(target=shop.serve_forever, daemon=True).start()


def with_requests(url, body):
    import requests

    requests.post(url, json=body).raise_for_status()


def with_urllib(url, body):
    from urllib.request import Request, urlopen

    urlopen(Request(url, json.dumps(body).encode(), {"content-type": "application/json"})).read()


def with_httpx(url, body):
    import httpx

    httpx.post(url, json=body).raise_for_status()


def with_aiohttp(url, body):
    import aiohttp

    async def post():
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.post(url, json=body)

    asyncio.run(post())


def on_thread(url, body):
    (thread := threading.Thread(target=ChatOpenAI(model="raw").invoke, args=["Hi"])).start()
    thread.join()


def on_pool(url, body):
    pool.submit(int).result()


def shares_the_pool(assignment):
    return pool.submit(with_httpx, URL, BODY).result() or "Sent."


class State(TypedDict):
    way: str
    to_shop: bool


def send(state):
    own = f"http://127.0.0.1:{shop.server_port}/v1/messages", {"to": "Ada", "content": "Hi"}
    globals()[state["way"]](*(own if state["to_shop"] else (URL, BODY)))


graph = StateGraph(State).add_node(send).add_edge(START, "send").compile()
"""
CLIENTS = ["with_requests", "with_urllib", "with_httpx", "with_aiohttp"]
BUDGET = {"tokens": 10**6}


def run(cluster, way, to_shop=False, **more):
    given = {"way": way, "to_shop": to_shop}
    return cluster.run(plan=[subtask("s", "graph", input=given)], **more)


@pytest.mark.parametrize("way", [*CLIENTS, "on_thread"])
def test_it_is_refused_under_a_budget_only(running, model, way):
    model.worker = lambda asked: "Raw."
    job = run(running, way, limits=BUDGET)
    assert job.state == "failed" and "cannot count a request to 127.0.0.1/v1/chat" in job.error
    assert not model.asked
    assert run(running, way).state == "done" and len(model.asked) == 1


@pytest.mark.parametrize("way", CLIENTS)
def test_a_shops_own_api_may_have_a_models_path(running, way):
    assert run(running, way, to_shop=True, limits=BUDGET).state == "done"
    assert len(running.marks("shop")) == 1


def test_a_pool_that_an_agent_has_used_serves_other_jobs_as_before(running, model):
    model.worker = lambda asked: "Raw."
    assert run(running, "on_pool", limits=BUDGET).state == "done"
    assert running.run(plan=[subtask("s", "shares")]).subtasks[0].output == "Sent."
