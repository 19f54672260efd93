"""Calls in the chat format take a shorter way through the SDK, and nobody can tell."""

import itertools

import pytest
from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import event_loops
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas.team.spec import ModelSpec
from harness.model import Failure, HangUp, Raw, call

_names = itertools.count()
PICTURE = ai.BinaryContent(b"\x89PNG", media_type="image/png")
MESSAGES = [
    ai.ModelRequest([ai.SystemPromptPart("Règles 😀"), ai.UserPromptPart(["Look.", PICTURE])]),
    ai.ModelResponse([ai.ToolCallPart("look", {"at": "\u2028"}, "call_1")]),
    ai.ModelRequest([ai.ToolReturnPart("look", 'a "cat"\0', "call_1")]),
]
LOOK = ToolDefinition(name="look", parameters_json_schema={"type": "object", "properties": {}})


def unused_model(model, **more):
    spec = ModelSpec(name=f"model-{next(_names)}", base_url=model.url, **more)
    return ResolvedModel(spec, "a setting")


def outcome(resolved, tools=(LOOK,)):
    try:
        reply = event_loops.chordal.run(clients.request(resolved, MESSAGES, list(tools)))
    except ModelFailure as failure:
        text = failure.text.replace(resolved.spec.name, "")
        return failure.kind, failure.lost, failure.retry_after, text
    said = [(type(part), getattr(part, "args", None) or part.content) for part in reply.parts]
    return said, reply.finish_reason, reply.usage.total_tokens


def by_the_sdks_create(resolved):
    """The outcome of the same call, with the SDK as it comes."""
    completions = event_loops.chordal.run(clients.model_for(resolved)).client.chat.completions
    del completions.create
    return outcome(resolved)


def test_a_request_is_the_same_as_the_one_that_the_sdks_create_makes(model, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "an-admin-key-0123456789")
    monkeypatch.setenv("OWN_KEY", "a-key-0123456789")
    settings = {"temperature": 0, "extra_body": {"own": None}, "extra_headers": {"X-Own": "1"}}
    resolved = unused_model(model, api_key_env="OWN_KEY", settings=settings)
    assert outcome(resolved) == by_the_sdks_create(resolved)
    first, second = ({k.lower(): v for k, v in each.headers.items()} for each in model.asked)
    assert first == second
    assert (first["x-own"], first["authorization"]) == ("1", "Bearer a-key-0123456789")
    assert model.asked[0].body == model.asked[1].body


def test_a_gateways_cookies_go_back_to_it(model):
    resolved = unused_model(model)
    outcome(resolved)
    model.worker = lambda asked: Failure(500, headers={"Set-Cookie": f"route={len(model.asked)}"})
    for _ in range(3):
        outcome(resolved)
    sent = [{k.lower(): v for k, v in each.headers.items()}.get("cookie") for each in model.asked]
    assert sent == [None, None, "route=2", "route=3"]


def test_roles_that_share_a_model_keep_their_own_headers_and_tools(model):
    one = unused_model(model, settings={"extra_headers": {"X-Own": "1"}})
    other = ResolvedModel(one.spec.model_copy(update={"settings": {}}), "another")
    for resolved, tools in [(one, [LOOK]), (other, [])] * 2:
        outcome(resolved, tools)
    sent = [("x-own" in map(str.lower, each.headers), each.tools) for each in model.asked]
    assert sent == [(True, ["look"]), (False, [])] * 2


@pytest.mark.parametrize(
    "reply",
    [
        "Text.",
        call("look", at="it"),
        Failure(429, "Slow down.", "rate_limit_exceeded", {"Retry-After": 7}),
        Failure(502),
        HangUp(),
        Raw(b"<html>", "text/html"),
        Raw(b"[]"),
        Raw(b'{"choices": [{"message": {"role": "assistant", "content": "Bare."}}]}'),
        Raw(b'{"choices": [', length=100),
        Raw(b'{"error": {"code": 429, "message": "Busy."}}'),
    ],
)
def test_a_warm_model_has_sent_nothing_and_reads_any_outcome_as_the_sdk_does(model, reply):
    model.worker = lambda asked: reply
    warm = unused_model(model)
    event_loops.chordal.run(clients.warm([warm]))
    assert not model.asked
    assert outcome(warm) == by_the_sdks_create(unused_model(model))
    assert len(model.asked) == 2
