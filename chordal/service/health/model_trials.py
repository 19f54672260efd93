"""Makes one small call with a tool to each of a team's models, for `doctor --models`."""

import asyncio
import time
from collections.abc import Sequence

from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart
from pydantic_ai.tools import ToolDefinition

from chordal.service.health.redis_checks import Line
from chordal_cluster import event_loops
from chordal_cluster.models import prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients, stop_reasons
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.models.replies import reply_repair
from chordal_schemas.text import clip

MOST_TOKENS = 2048
SECONDS = 45
PARAMETERS = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
TOOL = ToolDefinition(
    name="report_ready", description="Report that you are ready.", parameters_json_schema=PARAMETERS
)
SYSTEM, PROMPT = "This is a test of your tools.", 'Call report_ready with the word "ready".'


async def try_all(models: Sequence[ResolvedModel]) -> list[Line]:
    distinct = {each.spec.model_dump_json(exclude={"fallback"}): each for each in models}

    async def side_by_side() -> list[Line]:
        return await asyncio.gather(*map(_try, distinct.values()))

    # A model's client belongs to one event loop.
    return await asyncio.wrap_future(event_loops.chordal.start(side_by_side()))


async def _try(resolved: ResolvedModel) -> Line:
    request = ModelRequest([SystemPromptPart(SYSTEM), UserPromptPart(PROMPT)])
    # A thinking budget in its settings may need more room than that.
    small = resolved if resolved.spec.settings else resolved.with_output_at_most(MOST_TOKENS)
    try:
        await clients.model_for(resolved)
        began = time.monotonic()
        async with asyncio.timeout(None if resolved.is_local else SECONDS):
            response = await clients.request(small, [request], [TOOL])
    except ModelFailure as failure:
        return "error", failure.text
    except TimeoutError:
        return "error", f"{resolved.label} did not answer within {SECONDS} s."
    bill = f"It took {time.monotonic() - began:.1f} s and {_cost(resolved, response)}."
    if unusable := stop_reasons.failure_of(response, resolved):
        return "error", f"{unusable.text} {bill}"
    reply_repair.repair(response, [TOOL], set())
    if any(c.tool_name == TOOL.name and isinstance(c.args, dict) for c in response.tool_calls):
        return "ok", f"{resolved.label} called the tool. {bill}"
    is_cut_off = response.finish_reason == "length"
    said = "was cut off" if is_cut_off else f'said "{clip(response.text or "", 80)}"'
    return "error", f"{resolved.label} answers, but did not call the tool. It {said}. {bill}"


def _cost(resolved: ResolvedModel, response: ModelResponse) -> str:
    bill = prices.bill(resolved, response.usage, response.provider_details)
    cost = f"which cost ${bill['nano'] / 1e9:.5f}"
    price = "whose price is not known" if bill["unpriced_requests"] else cost
    return f"{response.usage.total_tokens:,} tokens, {price}"
