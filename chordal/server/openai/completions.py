"""OpenAI's routes: the list of models, and chat completions, streamed or not."""

import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse

from chordal.server import errors
from chordal.server.guard import Caller
from chordal.server.openai import turns
from chordal.server.openai.chat_request import ChatRequest
from chordal.server.openai.turns import StartedTurn
from chordal.service.access.authorized import READERS, Authorized
from chordal_schemas.errors import ChordalError, NotFoundError
from chordal_schemas.events import Event
from chordal_schemas.job import Job
from chordal_schemas.text import clip

REFUSED: dict[str, Any] = {"description": "An error, in OpenAI's shape."}
router = APIRouter(prefix="/v1", tags=["openai"], responses={"4XX": REFUSED, "503": REFUSED})
PING_SECONDS = 5
CORRECTION = "\n\n[Correction]\n\n"
"""The format cannot take back what it has sent."""


def _model(caller: Authorized, name: str) -> dict[str, Any]:
    caller.require(READERS)
    team = caller.cluster.team.name
    if name != team:
        raise NotFoundError(f'There is no model "{clip(name, 80)}" here. Use "{team}".')
    return {"id": team, "object": "model", "created": 0, "owned_by": "chordal"}


@router.get("/models")
async def list_models(caller: Caller) -> dict[str, Any]:
    """The one model is the team."""
    return {"object": "list", "data": [_model(caller, caller.cluster.team.name)]}


@router.get("/models/{model}")
async def get_model(caller: Caller, model: str) -> dict[str, Any]:
    return _model(caller, model)


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def create_chat_completion(
    caller: Caller,
    request: Request,
    chat: ChatRequest,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """Run the last message as a job, with the earlier ones as its history."""
    _model(caller, chat.model)
    is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
    started = await turns.start(caller, chat, idempotency_key, is_retry)
    headers = {"x-chordal-job": started.job.id}
    if chat.stream:
        chunks = _chunks(caller, started, chat)
        return EventSourceResponse(chunks, ping=PING_SECONDS, headers=headers, sep="\n")
    job = await _stopped(caller, started.job)
    if not await request.is_disconnected():
        await started.chats.delivered(started.turn)
    message = {"role": "assistant", "content": turns.message(job), "refusal": None}
    body = _completion(started, "chat.completion", {"message": message, "finish_reason": "stop"})
    return JSONResponse(body | {"usage": started.usage(job)}, headers=headers)


async def _stopped(caller: Authorized, job: Job) -> Job:
    while True:
        job = await caller.status(job.id, seconds=3600, subtasks=False)
        if job.state not in ("pending", "running"):
            return job


def _completion(started: StartedTurn, kind: str, *choices: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{started.job.id}",
        "object": kind,
        "created": int(started.job.created_at.timestamp()),
        "model": started.job.team,
        "choices": [{"index": 0, "logprobs": None, "finish_reason": None} | c for c in choices],
    }


async def _chunks(
    caller: Authorized, started: StartedTurn, chat: ChatRequest
) -> AsyncGenerator[str]:
    def chunk(*choices: dict[str, Any], **more: Any) -> str:
        return json.dumps(_completion(started, "chat.completion.chunk", *choices) | more)

    yield chunk({"delta": {"role": "assistant", "content": ""}})
    try:
        sent = ""
        pieces = _answer_pieces(await caller.stream(started.job.id, None, text=True))
        async with contextlib.aclosing(pieces):
            async for piece in pieces:
                sent += piece
                yield chunk({"delta": {"content": piece}})
        job = await _stopped(caller, started.job)
        await started.chats.delivered(started.turn)
        whole = turns.message(job)
    except ChordalError as error:
        yield json.dumps(errors.explained(error).for_openai())
        return
    if rest := whole.removeprefix(sent) if whole.startswith(sent) else CORRECTION + whole:
        yield chunk({"delta": {"content": rest}})
    yield chunk({"delta": {}, "finish_reason": "stop"})
    if chat.stream_options and chat.stream_options.include_usage:
        yield chunk(usage=started.usage(job))
    yield "[DONE]"


async def _answer_pieces(events: AsyncGenerator[Event]) -> AsyncGenerator[str]:
    """An answer that is written again goes on only if it begins with what was sent."""
    sent = current = ""
    async with contextlib.aclosing(events):
        async for event in events:
            if event.kind in ("text", "text_reset") and event.model_extra["subtask"] is None:
                current = current + event.model_extra["text"] if event.kind == "text" else ""
                if current.startswith(sent) and current != sent:
                    yield current[len(sent) :]
                    sent = current
