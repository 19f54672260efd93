"""Decides whether a tool call needs a person's approval."""

import copy
import inspect
import logging
from pathlib import Path
from typing import Any

from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.steps.actor import Actor
from chordal_cluster.steps.tools import Tool
from chordal_schemas.errors import CodeFailed

log = logging.getLogger("chordal")


class ApprovalRule:
    """A rule's function names the tool's arguments that it wants, or takes them all as one dict."""

    def __init__(self, folder: Path, rule: bool | str) -> None:
        self._rule = TeamFunction(folder, rule, bool) if isinstance(rule, str) else rule

    async def needed(self, actor: Actor, tool: Tool, arguments: dict[str, Any]) -> bool:
        if tool.spec.approval is True:  # An MCP server can demand it, whatever the team file says.
            return True
        if isinstance(self._rule, bool):
            return self._rule
        parameters = inspect.signature(self._rule.function).parameters
        named = {name: each for name, each in parameters.items() if each.kind != each.VAR_KEYWORD}
        arguments = copy.deepcopy(arguments)
        given = {k: v for k, v in arguments.items() if k in named or len(named) < len(parameters)}
        if "context" in named:
            given["context"] = copy.deepcopy(actor.settings.context)
        for name, parameter in named.items():
            known = name in given or name in tool.parameters
            if not known and parameter.default is parameter.empty:
                given[name] = arguments
        try:
            return bool(await self._rule.call((), given))
        except CodeFailed as error:
            log.warning("The approval rule failed, so a person is asked: %s", error)
            return True


NEVER = ApprovalRule(Path(), False)
