"""However a server streams a reply, it is read as the plain reply would be."""

import itertools
import json

import pytest
from pydantic_ai import messages as ai

from chordal_cluster import event_loops
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas.team.spec import ModelSpec
from harness.model import Failure, HangUp, Raw, call
from harness.providers import formats
from harness.providers.formats import Reply
from harness.providers.streams import DONE, HABITS, NO_REASON, NO_USAGE, Streamed

FORMATS = ["openai-chat:m", "azure:gpt-4.1", "openai:gpt-6.1-sol"]
FORMATS += ["anthropic:claude-sonnet-5-5", "google:gemini-3.8-flash"]
TEXT = "Noted \u2028 😀 " * 80
CALLS = [
    ("note", {"text": "{} and {}", "more": {"more": {}}}),
    ("note", {"text": "second"}),
    ("look", {}),
    ("note", {"text": "second", "urgent": True}),
]
_servers = itertools.count()


def reply():
    calls = [call(name, **arguments) for name, arguments in CALLS]
    return Reply(TEXT, calls, input_tokens=1000, output_tokens=200, thinking="Let me see.")


@pytest.fixture
def unused(model):
    """A model about whose server nothing has been learnt."""

    def make(name="openai-chat:m", cap=32_000):
        url = f"{model.url}/{next(_servers)}/v1"
        spec = ModelSpec(name=name, base_url=url, max_output_tokens=cap)
        return ResolvedModel(spec, "a setting")

    return make


def ask(resolved, on_progress=None):
    prompt = [ai.ModelRequest([ai.SystemPromptPart("Rules."), ai.UserPromptPart("Go.")])]
    return event_loops.chordal.run(clients.request(resolved, prompt, [], None, on_progress))


def failure(resolved):
    with pytest.raises(ModelFailure) as raised:
        ask(resolved)
    return raised.value.kind, raised.value.lost


def read(response):
    calls = [(each.tool_name, each.args_as_dict()) for each in response.tool_calls]
    usage = response.usage.input_tokens, response.usage.output_tokens
    return response.thinking, response.text, calls, usage


WHOLE = ("Let me see.", TEXT, CALLS, (1000, 200))


@pytest.mark.parametrize("habit", HABITS)
def test_a_servers_habit_changes_neither_the_calls_nor_the_usage(model, unused, habit):
    model.worker = lambda asked: Streamed(reply(), HABITS[habit])
    assert read(ask(unused())) == WHOLE
    assert [each.wants_stream for each in model.asked] == [True]


@pytest.mark.parametrize("name", FORMATS)
def test_a_long_call_is_streamed_and_its_last_usage_counts(model, unused, name):
    model.worker = lambda asked: Streamed(reply()) if asked.wants_stream else HangUp()
    assert read(ask(unused(name))) == WHOLE


@pytest.mark.parametrize("name", FORMATS)
def test_a_listener_sees_the_text_as_it_grows(model, unused, name):
    model.worker, seen = lambda asked: Streamed(reply()), []
    ask(unused(name, cap=100), lambda so_far: seen.append(so_far().text or ""))
    assert seen[-1] == TEXT
    assert all(map(TEXT.startswith, seen))


@pytest.mark.parametrize("name", FORMATS)
def test_a_server_that_ignores_the_request_for_a_stream_is_asked_once(model, unused, name):
    model.worker = lambda asked: reply()
    assert (read(ask(unused(name))), len(model.asked)) == (WHOLE, 1)


@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_that_breaks_off_is_lost_even_if_it_gave_its_usage(model, unused, name):
    model.worker = lambda asked: Streamed(reply(), lambda chunks: chunks[:40])
    assert failure(unused(name)) == ("passing", True)


@pytest.mark.parametrize("name", FORMATS)
def test_a_streamed_reply_that_reached_its_cap_is_known_to_be_cut(model, unused, name):
    model.worker = lambda asked: Streamed(Reply("Half of", cut_off=True))
    assert ask(unused(name)).finish_reason == "length"


@pytest.mark.parametrize("details", [None, {"reasoning_tokens": 5000}])
@pytest.mark.parametrize("name", ["openai-chat:m", "openai-chat:gemini-3.8-flash", "azure:gpt-4.1"])
@pytest.mark.parametrize("cap", [100, 32_000], ids=["plain", "streamed"])
def test_reasoning_that_only_the_total_holds_is_output(model, unused, cap, name, details):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 5120}
    counted = {"usage": usage | {"completion_tokens_details": details}}

    def script(asked):
        if asked.wants_stream:
            return Streamed("Hi.", lambda chunks: [*chunks[:-2], chunks[-2] | counted, DONE])
        return Raw(json.dumps(formats.write(asked, Reply("Hi.")) | counted).encode())

    model.worker = script
    assert read(ask(unused(name, cap)))[-1] == (100, 5020)


def test_zeros_in_anthropics_last_usage_do_not_undo_the_first(model, unused):
    def habit(events):
        events[-2]["usage"] = {"input_tokens": 0, "output_tokens": 200}
        return events

    model.worker = lambda asked: Streamed(reply(), habit)
    assert read(ask(unused("anthropic:claude-sonnet-5-5"))) == WHOLE


def test_a_stream_with_an_unreadable_piece_is_not_taken_for_whole(model, unused):
    torn = b'data: {"choices": [{"del\n\n'
    model.worker = lambda asked: Streamed(reply(), lambda chunks: [*chunks[:9], torn, *chunks[10:]])
    assert failure(unused()) == ("passing", True)


def test_two_like_calls_with_their_own_ids_stay_two(model, unused):
    twice = [call("roll", sides=6), call("roll", sides=6)]
    model.worker = lambda asked: Streamed(twice, HABITS["every call at index 0"])
    assert [each.tool_call_id for each in ask(unused()).tool_calls] == [each.id for each in twice]


@pytest.mark.parametrize(
    "refusal",
    [
        Failure(400, "Streaming is not supported."),
        Failure(422, "stream_options: Extra inputs are not permitted"),
        Failure(500, "Cannot use tools with stream"),
    ],
)
def test_a_server_that_refuses_a_stream_gets_plain_requests_from_then_on(model, unused, refusal):
    model.worker, resolved = lambda asked: refusal if asked.wants_stream else reply(), unused()
    assert [read(ask(resolved)) for _ in range(2)] == [WHOLE] * 2
    assert [each.wants_stream for each in model.asked] == [True, False, False]


def test_a_server_whose_streams_have_no_usage_gets_plain_requests(model, unused):
    model.worker, resolved = lambda asked: Streamed(reply(), NO_USAGE), unused()
    assert ask(resolved).text == TEXT
    assert read(ask(resolved)) == WHOLE


@pytest.mark.parametrize(
    "habit",
    [lambda chunks: NO_USAGE(NO_REASON(chunks)), lambda chunks: [*chunks[:3], DONE]],
    ids=["no usage", "running usage"],
)
def test_a_stream_that_shows_no_sign_of_being_whole_is_asked_for_again_plainly(
    model, unused, habit
):
    model.worker = lambda asked: Streamed("Perhaps all.", habit)
    assert failure(resolved := unused()) == ("passing", True)
    assert ask(resolved).text == "Perhaps all."


def test_a_short_call_is_streamed_once_its_connection_was_dropped(model, unused):
    model.worker = lambda asked: Streamed(reply()) if asked.wants_stream else HangUp()
    assert failure(resolved := unused(cap=8192)) == ("passing", True)
    assert read(ask(resolved)) == WHOLE


def test_a_stream_that_was_not_asked_for_is_read(model, unused):
    chunk = {"choices": [{"delta": {"content": "Unasked."}}]}
    model.worker = lambda a: Raw(
        f"data: {json.dumps(chunk)}\n\n".encode() + DONE, "text/event-stream"
    )
    assert ask(unused(cap=100)).text == "Unasked."


@pytest.mark.parametrize(
    ("event", "after", "outcome"),
    [
        (b'data: {"error": {"code": 429, "message": "Busy."}}', 1, ("throttled", False)),
        (b'data: {"error": {"code": 503, "message": "Gone."}}', 9, ("passing", True)),
        (
            b'error: {"code": 400, "message": "It exceeds the context size."}',
            0,
            ("too_long", False),
        ),
        (b'event: error\ndata: {"error": "Context overflows."}', 0, ("too_long", False)),
        (b'data: {"object": "error", "message": "No.", "code": 400}', 0, ("refused", False)),
        (
            b'data: {"error": {"code": "tool_use_failed", "status_code": 400}}',
            1,
            ("passing", False),
        ),
    ],
)
def test_an_error_in_a_stream_means_what_it_would_before_one(model, unused, event, after, outcome):
    model.worker = lambda a: Streamed(reply(), lambda c: [*c[:after], event + b"\n\n", DONE])
    assert failure(unused()) == outcome


def test_openrouters_thinking_keeps_its_signature(model, unused, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "unused")
    kind = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    details = [kind | {"text": "Let me "}, kind | {"text": "see."}, kind | {"signature": "signed"}]
    thoughts = [
        {"provider": "A", "choices": [{"delta": {"reasoning_details": [d]}}]} for d in details
    ]
    model.worker = lambda asked: Streamed("Seen.", lambda chunks: [*thoughts, *chunks])
    resolved = ResolvedModel(ModelSpec(name="openrouter:a/b", max_output_tokens=32_000), "setting")
    event_loops.chordal.run(clients.model_for(resolved)).client.base_url = model.url
    thinking, text = ask(resolved).parts
    assert (thinking.content, thinking.signature, text.content) == (
        "Let me see.",
        "signed",
        "Seen.",
    )
