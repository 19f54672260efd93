"""Turns an error into a reply: JSON for programs, in OpenAI's shape for its clients, or a page."""

import logging
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from chordal_cluster import secrets
from chordal_cluster.store.redis.connection import MAY_LAST, NotReplicatedError
from chordal_cluster.store.redis.persistence import LossyRedisError
from chordal_schemas.errors import (
    Action,
    ChordalError,
    RedisUnavailableError,
    StoreUnavailableError,
    TooManyError,
)
from chordal_schemas.records import Record
from chordal_schemas.text import clip, excerpt, valid_text

log = logging.getLogger("chordal")
OPENAI_PATHS = ("/v1/models", "/v1/chat/")
STATUSES = {
    "no_token": 401,
    "forbidden": 403,
    "not_found": 404,
    "wrong_method": 405,
    "wrong_state": 409,
    "id_taken": 409,
    "damaged": 409,
    "too_large": 413,
    "bad_input": 422,
    "job_failed": 422,
    "too_many": 429,
    "error": 500,
}
"""Any other code means that the server cannot work for now, and is 503."""
REMEDIES: dict[Action, str] = {
    "cancel": "Cancel it.",
    "delete": "Delete it.",
    "follow": "Follow it with a new job.",
    "resume": "Resume it.",
}
SEND_JSON = "The body should be a JSON object, sent with Content-Type: application/json."
LONGEST = 8000


class Error(Record):
    error: str
    code: str


@dataclass(frozen=True)
class Failure:
    text: str
    code: str
    headers: dict[str, str]

    @property
    def status(self) -> int:
        return STATUSES.get(self.code, 503)

    def for_openai(self) -> dict[str, object]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.text, "type": kind, "param": None, "code": self.code}}

    def as_json(self, request: Request) -> Response:
        body = Error(error=self.text, code=self.code).model_dump()
        if request.scope["path"].startswith(OPENAI_PATHS):
            body = self.for_openai()
        return JSONResponse(body, self.status, self.headers)


def explained(error: Exception) -> Failure:
    text, code, headers = "The server failed. Its log says why.", "error", {}
    match error:
        case LossyRedisError():
            log.warning("%s", error)
            text = f"The server's Redis can lose jobs, so none is taken. {error.advice}"
            code = error.code
        case RedisUnavailableError():
            # Its message names Redis's address.
            log.warning("%s", error)
            trouble = "is full" if error.code == "redis_full" else "is away"
            trouble = "waits for its replicas" if isinstance(error, NotReplicatedError) else trouble
            text, code = f"The server's Redis {trouble}. Try again soon.", error.code
            text += f" {MAY_LAST}" if MAY_LAST in error.message else ""
            headers = {"retry-after": "2"}
        case StoreUnavailableError():
            log.warning("%s", error)
            text, code = "The server's store is away. Try again soon.", StoreUnavailableError.code
            headers = {"retry-after": "2"}
        case ChordalError():
            remedy = REMEDIES.get(error.remedy.action, "") if error.remedy else ""
            # It may quote a whole body. Secrets are hidden before a cut that could split one.
            message = excerpt(secrets.hide(excerpt(error.message, 10 * LONGEST)), LONGEST)
            text, code = f"{message} {remedy}".strip(), error.code
        case RequestValidationError():
            text, code = _mistakes(error), "bad_input"
        case HTTPException():
            by_status = {404: "not_found", 405: "wrong_method", 413: "too_large"}
            code, headers = by_status.get(error.status_code, "bad_input"), dict(error.headers or {})
            text = "There is nothing at this address." if code == "not_found" else error.detail
        case _:
            log.error("A request failed.", exc_info=error)
    if isinstance(error, TooManyError):
        headers["retry-after"] = str(error.retry_after)
    if code == "no_token":
        headers["www-authenticate"] = "Bearer"
    return Failure(valid_text(text), code, headers)


def _mistakes(error: RequestValidationError) -> str:
    found = []
    for each in error.errors()[:10]:
        name = clip(".".join(map(str, each["loc"][1:])), 100)
        if each["type"] == "json_invalid":
            found.append(f"The body is not valid JSON: {each['ctx']['error']}, at position {name}.")
        elif each["type"] == "extra_forbidden":
            found.append(f"{name} is not a known field.")
        elif name or each["type"] == "value_error":
            said = each["msg"].removeprefix("Value error, ").rstrip(".")
            found.append(f"{name or 'The body'}: {said}.")
        else:
            found.append(SEND_JSON)
    return " ".join(found)
