"""Each provider's documented errors, sent through its real SDK, and what Chordal makes of them."""

import pytest
from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserPromptPart

from chordal_cluster import event_loops
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas.team.spec import ModelSpec
from harness.model import Failure

OPENAI, CLAUDE, GEMINI = (
    "openai-chat:gpt-6.1-sol",
    "anthropic:claude-opus-5-5",
    "google:gemini-3.8-flash",
)
INVALID = "invalid_request_error"
WAIT = {"Retry-After": 7}


def google(status, name, message, *details):
    typed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **each} for kind, each in details]
    return Failure(status, message, more={"code": status, "status": name, "details": typed})


def exhausted(quota):
    details = [
        ("QuotaFailure", {"violations": [{"quotaId": quota}]}),
        ("RetryInfo", {"retryDelay": "7s"}),
    ]
    return google(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", *details)


SPEND_CAP = {"details": {"error_code": "enforced_spend_limit_reached"}}
CAPPED = "Your project has exceeded its monthly spending cap."
GENERATION = {"failed_generation": "The prompt is too long, and was flagged."}
CASES = [
    (OPENAI, Failure(429, "Slow down.", "rate_limit_exceeded", WAIT), "throttled", 7),
    (OPENAI, Failure(429, "No quota.", "insufficient_quota"), "quota", None),
    (OPENAI, Failure(429, "No credit.", "credit_balance_exhausted"), "quota", None),
    (OPENAI, Failure(400, "Too long.", "context_length_exceeded"), "too_long", None),
    (
        OPENAI,
        Failure(400, "the request exceeds the available context size", "exceed_context_size_error"),
        "too_long",
        None,
    ),
    (OPENAI, Failure(400, "This model's maximum context length is 4096 tokens."), "too_long", None),
    (OPENAI, Failure(500), "passing", None),
    (OPENAI, Failure(500, "Input is too long for the requested model."), "too_long", None),
    (OPENAI, Failure(422, "`inputs` must have less than 4096 tokens."), "too_long", None),
    (OPENAI, Failure(400, "The prompt is longer than the maximum model length."), "too_long", None),
    (OPENAI, Failure(429, "Too many tokens, please wait before trying again."), "throttled", None),
    (OPENAI, Failure(400, "Unknown parameter."), "refused", None),
    (OPENAI, Failure(400, "No call.", "tool_use_failed", more=GENERATION), "passing", None),
    (OPENAI, Failure(400, "The value violates the schema."), "refused", None),
    (OPENAI, Failure(429, CAPPED), "quota", None),
    (GEMINI, google(429, "RESOURCE_EXHAUSTED", CAPPED), "quota", None),
    (
        GEMINI,
        google(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
        "quota",
        None,
    ),
    (CLAUDE, Failure(429, "Slow down.", "rate_limit_error", WAIT), "throttled", 7),
    (CLAUDE, Failure(529, "Overloaded", "overloaded_error"), "throttled", None),
    (CLAUDE, Failure(429, "Capped.", "rate_limit_error", more=SPEND_CAP), "quota", None),
    (CLAUDE, Failure(400, "Your credit balance is too low", INVALID), "quota", None),
    (
        CLAUDE,
        Failure(400, "You have reached your specified API usage limits.", INVALID),
        "quota",
        None,
    ),
    (
        CLAUDE,
        Failure(400, "prompt is too long: 345320 tokens > 199999 maximum", INVALID),
        "too_long",
        None,
    ),
    (GEMINI, exhausted("GenerateRequestsPerMinutePerProjectPerModel"), "throttled", 7),
    (GEMINI, exhausted("GenerateRequestsPerDayPerProjectPerModel"), "quota", None),
    (
        GEMINI,
        google(
            400,
            "INVALID_ARGUMENT",
            "API key not valid.",
            ("ErrorInfo", {"reason": "API_KEY_INVALID"}),
        ),
        "setting",
        None,
    ),
    (
        GEMINI,
        google(
            400,
            "INVALID_ARGUMENT",
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        ),
        "too_long",
        None,
    ),
]


@pytest.mark.parametrize(("name", "failure", "kind", "wait"), CASES)
def test_an_error_is_understood_and_no_sdk_retries_it_unseen(model, name, failure, kind, wait):
    model.worker = lambda asked: failure
    choice = ResolvedModel(ModelSpec(name=name, base_url=model.url), "a setting")
    messages = [ModelRequest([SystemPromptPart("Rules."), UserPromptPart("Go.")])]
    with pytest.raises(ModelFailure) as raised:
        event_loops.chordal.run(clients.request(choice, messages, []))
    assert (raised.value.kind, raised.value.retry_after, len(model.asked)) == (kind, wait, 1)
