"""Runs a test's fakes in place of its team's tools."""

import functools
from collections.abc import Sequence

import aiohttp
from pydantic_core import to_jsonable_python

from chordal_cluster.steps.actor import Extension
from chordal_cluster.store.claims import Claim
from chordal_schemas.errors import CodeFailed, KnownFailure
from chordal_schemas.hooks import Hooks, ToolCall


class Fakes(Extension, Hooks):
    def __init__(self, url: str, names: Sequence[str]) -> None:
        self._url, self._names = url, names

    def hooks_for(self, claim: Claim) -> Hooks | None:
        return self if self._names and claim.lease.message.subtask else None

    def before_tool(self, call: ToolCall) -> None:
        if call.tool in self._names:
            call.instead = functools.partial(self._run, call)

    async def _run(self, call: ToolCall) -> str:
        """A fake runs in the test's own process, where the test can look at it."""
        arguments = to_jsonable_python(call.arguments, by_alias=True)
        hidden = {"context": call.context, "idempotency_key": call.key}
        body = {"tool": call.tool, "arguments": arguments, "hidden": hidden}
        async with aiohttp.request("POST", f"{self._url}/fake", json=body) as response:
            said = await response.json()
        if "raised" in said:
            raise (KnownFailure if said.get("known") else CodeFailed)(said["raised"])
        return str(said["result"])
