"""A team as an MCP server, through the official client."""

import asyncio
import contextlib
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from harness.teams import shop

TEAM, CODE = shop.TEAM, shop.CODE
MODES = {"legacy": "2025-11-25", "auto": "2026-07-28"}


@contextlib.asynccontextmanager
async def over_http(server, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {token.token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def over_stdio(cluster, mode):
    words = ["-m", "chordal", "mcp", "--team", str(cluster.folder)]
    return Client(
        StdioServerParameters(command=sys.executable, args=words, env=cluster.environment),
        mode=mode,
    )


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_host_submits_waits_and_answers(server, running, model, transport, mode):
    async def host():
        connect = (
            over_stdio(running, mode) if transport == "stdio" else over_http(server, token, mode)
        )
        async with connect as client:
            assert client.protocol_version == MODES[mode]
            tools = {each.name: each.description for each in (await client.list_tools()).tools}
            assert set(tools) == {"submit", "wait", "tell", "answer", "cancel"}
            assert "lamp shop" in tools["submit"] and "Refunds orders." in tools["submit"]
            job = (await use(client, "submit", goal="Ask me"))["id"]
            asked = await use(client, "wait", job=job)
            assert asked["requests"][0]["id"] in asked["next"]
            await use(client, "answer", job=job, text="Red.")
            assert (await use(client, "wait", job=job))["answer"] == "The answer is: Red."

    shop.script(model)
    token = server.token("user", scope="mcp")
    asyncio.run(host())


def test_no_tool_approves_and_wait_returns_a_job_as_it_stands(server, running, model):
    async def host():
        async with over_http(server, server.token()) as client:
            assert "only a person" in await use(
                client, "answer", request=refund.requests[0].id, text="Yes"
            )
            assert "No tool can" in (await use(client, "wait", job=refund.id))["next"]
            job = (await use(client, "submit", goal="Wait here"))["id"]
            assert "Call `wait`" in (await use(client, "wait", job=job, seconds=0.2))["next"]
            assert (await use(client, "tell", job=job, text="Hurry."))["id"] == job
            assert (await use(client, "cancel", job=job))["state"] == "cancelled"
        async with over_http(server, server.token("user", scope="other")) as client:
            assert "no job with this id" in await use(client, "wait", job=refund.id)
        async with over_http(server, server.token("viewer")) as client:
            assert "may not" in await use(client, "submit", goal="Say hi")

    shop.script(model)
    refund = running.run("Refund it")
    asyncio.run(host())
    assert running.marks("refund") == []


def test_over_stdio_it_needs_no_cluster_to_be_up(cluster):
    async def host():
        async with over_stdio(cluster, "auto") as client:
            job = (await use(client, "submit", goal="Say hi"))["id"]
            return await use(client, "wait", job=job, seconds=45)

    team = "supervisor: {plan: tools.py:plan, merge: collect}\nworkers: {w: {function: tools.py:w}}"
    code = "def plan(job): return [{}]\ndef w(assignment): return 'hi'"
    del cluster.team(team, code).environment["CHORDAL_REDIS_URL"]
    assert asyncio.run(host())["answer"] == ["hi"]
