"""A model of Pydantic AI as a model step."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as ai
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import merge_model_settings

from chordal_worker_pool.durable.client import Performing
from chordal_worker_pool.durable.messages import (
    PLAIN_SETTINGS,
    ModelStep,
    OwnModel,
    Performed,
)
from chordal_worker_pool.kinds.framework import model_calls
from chordal_worker_pool.kinds.framework.run import active
from chordal_worker_pool.tools.frameworks.pydantic_tools import WorkersModel


class SteppedModel(WrapperModel):
    async def request(
        self,
        messages: list[ai.ModelMessage],
        model_settings: Any,
        model_request_parameters: ModelRequestParameters,
    ) -> ai.ModelResponse:
        model, parameters = self.wrapped, model_request_parameters
        settings: dict[str, Any] = dict(merge_model_settings(model.settings, model_settings) or {})
        step = _model_step(model, messages, settings, parameters)

        async def perform(now: Performing) -> Performed:
            call, changed = model_calls.OwnCall(now, settings.get("max_tokens")), now.order.messages
            capped: Any = settings | ({"max_tokens": call.cap} if call.cap else {})
            asked = (
                (changed, capped, step.parameters) if changed else (messages, capped, parameters)
            )
            for stream in call.tries():
                with call.sending():
                    call.answered(
                        await (_streamed(now, model, *asked) if stream else model.request(*asked))
                    )
            return call.outcome

        return model_calls.response_of(await active().take_model(step, perform), model.model_name)

    @contextlib.asynccontextmanager
    async def request_stream(
        self,
        messages: list[ai.ModelMessage],
        model_settings: Any,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[CompletedStreamedResponse]:
        response = await self.request(messages, model_settings, model_request_parameters)
        _, prepared = self.prepare_request(model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=prepared, replay_events=True
        )


async def _streamed(now: Performing, model: Model, *asked: Any) -> ai.ModelResponse:
    if type(model).request_stream is Model.request_stream or not getattr(
        model, "stream_function", True
    ):
        return await model.request(*asked)
    async with model.request_stream(*asked) as stream:
        async for event in stream:
            match event:
                case (
                    ai.PartStartEvent(part=ai.TextPart(content=text))
                    | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                ):
                    now.wrote(text)
        return stream.get()


def _model_step(
    model: Model,
    messages: list[ai.ModelMessage],
    settings: dict[str, Any],
    parameters: ModelRequestParameters,
) -> ModelStep:
    """With the instructions among its messages, where hooks look for them."""
    requests = [each for each in messages if isinstance(each, ai.ModelRequest)]
    parts: list[str | None] = [each.content for each in parameters.instruction_parts or ()]
    system = [ai.SystemPromptPart(text) for text in parts or [requests[-1].instructions] if text]
    shown = [
        replace(each, parts=[*system * (each is requests[0]), *each.parts], instructions=None)
        if isinstance(each, ai.ModelRequest)
        else each
        for each in messages
    ]
    hosted = [each.kind for each in parameters.native_tools]
    stored = [name for name in settings if name.endswith(model_calls.SERVER_STATE)]
    own = OwnModel(
        model.system, model.model_name, model.base_url, model_calls.uncountable(hosted, stored)
    )
    plain = {name: each for name, each in settings.items() if name in PLAIN_SETTINGS}
    plain["service_tier"] = settings.get("openai_service_tier") or settings.get("service_tier")
    without = replace(parameters, instruction_parts=None)
    return ModelStep(shown, without, None if isinstance(model, WorkersModel) else own, plain)
