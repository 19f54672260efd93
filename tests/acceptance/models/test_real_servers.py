"""Whole jobs against servers that overflow, cut, rename and refuse as real ones do."""

import itertools
import json
import re

import pytest

from harness.model import Failure, Raw, call, delegate, finish, steps, subtask
from harness.providers import formats
from harness.providers.formats import Reply
from harness.providers.streams import HABITS, NO_USAGE, Streamed

PRICE = {"usd_per_million_tokens": {"input": 1, "output": 10}}
DEPLOYMENT = "MODEL_URL/openai/deployments/prod"
SMALL = {"context_window": 16_000}
SPECS = {
    "chat": {"name": "qwen3:8b", **PRICE},
    "long": {"name": "qwen3:32b", "max_output_tokens": 32_000, **PRICE},
    "roomy": {"name": "qwen3:14b", "context_window": 40_000},
    "thinker": {"name": "thinker", "max_output_tokens": 100, **PRICE},
    "told": {"name": "qwen3:4b", "context_window": 4096},
    "claude": {"name": "anthropic:claude-sonnet-5-5"},
    "bedrock": {"name": "anthropic:us.anthropic.claude-sonnet-5-5-v1:0", **SMALL},
    "alias": {"name": "anthropic:our-best", **SMALL},
    "routed": {"name": "anthropic/claude-sonnet-5.5", **SMALL},
    "dated": {"name": "azure:gpt-4.1", "base_url": f"{DEPLOYMENT}/chat/completions?api-version=1"},
    "portal": {
        "name": "azure:gpt-5.4",
        "base_url": f"{DEPLOYMENT}/chat/completions?api-version=2025-01-01-preview",
    },
    "own": {"name": "azure:mine", "base_url": "MODEL_URL"},
    "reasoning": {"name": "azure:gpt-6.1-sol", "base_url": DEPLOYMENT},
    "responses": {"name": "azure-responses:gpt-4.1", "base_url": "MODEL_URL"},
    "unnamed": {"name": "azure:prod", "base_url": "MODEL_URL"},
    "narrow": {"name": "azure:gpt-4", "base_url": DEPLOYMENT},
}
TEAM = json.dumps(
    {
        "name": "servers",
        "models": {name: {"base_url": "MODEL_URL/v1"} | spec for name, spec in SPECS.items()},
        "workers": {
            n: {"model": n, "tools": ["tools.py:page", "tools.py:clock"], "tries": 1} for n in SPECS
        },
    }
)
CODE = """
def clock() -> str:
    return "Noon."

def page(number: int) -> str:
    return f"word{number} " * 1500
"""
LONG = "Many words make a long text. " * 2500


@pytest.fixture
def one(running, model):
    model.supervisor = lambda asked: finish()
    return lambda worker, text="Go.": running.run(plan=[subtask("a", worker, text)]).subtasks[0]


def tokens(asked):
    return len(json.dumps([asked.body["messages"], asked.body["tools"]])) // 4


def page(asked, number, last, **more):
    calls = [call("page", number=number)] if number < last else []
    return Reply("" if calls else "Done.", calls, input_tokens=tokens(asked), **more)


def test_a_long_streamed_call_runs_its_tool_and_costs_its_last_figure(one, model):
    called = Reply("." * 800, [call("page", number=7)], input_tokens=1000, output_tokens=200)
    model.worker = steps(Streamed(called, HABITS["name in every chunk"]), lambda a: a.last[:5])
    done = one("long")
    assert (done.output, model.by_workers[0].wants_stream) == ("word7", True)
    assert done.usage.usd == pytest.approx((1100 * 1 + 220 * 10) / 1e6)


def test_claudes_streamed_call_of_a_tool_with_no_arguments_runs(one, model):
    model.worker = steps(Streamed(call("clock")), lambda asked: Streamed(asked.last))
    assert (one("claude").output, model.by_workers[0].wants_stream) == ("Noon.", True)


@pytest.mark.parametrize(
    ("said", "window", "most_refused"),
    [
        ("Context overflows: this model was loaded with a context length of 8192 tokens", 8192, 1),
        ("Die Anfrage passt nicht in 4.096 Token.", 4096, 2),
        ("请求超过了32768的上限", 32768, 2),
        ("Bad Request", 8192, 6),
    ],
)
@pytest.mark.parametrize("opening", ["Go.", LONG * 2], ids=["steps", "opening"])
def test_an_overflow_is_trimmed_in_any_words(one, model, said, window, most_refused, opening):
    numbers = itertools.count()
    model.worker = lambda a: (
        Failure(400, said) if tokens(a) > window else page(a, next(numbers), 16)
    )
    assert one("chat", opening).output == "Done."
    assert 0 < sum(not each.answered for each in model.by_workers) <= most_refused


GROQ_CAP = "`max_tokens` must be less than or equal to `4096`, less than the `context_window`"


@pytest.mark.parametrize(
    ("worker", "refusal", "times"),
    [
        ("chat", Failure(400, GROQ_CAP), 1),
        ("chat", Failure(400, "Bad Request"), 1),
        ("chat", Failure(400, "Fehler 4096"), 1),
        ("chat", Failure(400, "Model unloaded."), 2),
        ("chat", Failure(500, "Context size has been exceeded."), 1),
        ("roomy", Failure(500, "Context size has been exceeded."), 2),
    ],
)
def test_an_error_that_is_no_overflow_leaves_the_prompt_whole(one, model, worker, refusal, times):
    model.worker = lambda asked: refusal if len(model.by_workers) <= times else "Done."
    assert one(worker, LONG).output == "Done."
    assert [LONG.strip() in each.text for each in model.by_workers] == [True] * (times + 1)


@pytest.mark.parametrize("said", ["Bad Request", "Fehler 4096"])
def test_a_prompt_that_is_known_to_fit_is_never_cut_on_a_guess(one, model, said):
    model.worker = lambda asked: Failure(400, said)
    assert said in one("roomy", LONG).error
    assert all(LONG.strip() in each.text for each in model.by_workers)


@pytest.mark.parametrize("worker", ["chat", "roomy"])
def test_a_server_that_fails_twice_and_states_its_window_is_believed(one, model, worker):
    failure = Failure(500, "Sequence length 20000 is greater than max_seq_len 8192")
    model.worker = lambda asked: failure if tokens(asked) > 8192 else "Done."
    assert (one(worker, LONG).output, len(model.by_workers)) == ("Done.", 3)


def test_a_stream_that_is_counted_only_as_it_opens_is_charged_an_estimate(one, model):
    def habit(chunks):
        usage = chunks[0]["usage"] | {"completion_tokens": 1}
        return [chunks[0] | {"usage": usage}, *NO_USAGE(chunks[1:])]

    model.worker = lambda asked: Streamed("word " * 400, habit)
    usage = one("long").usage
    assert (usage.input_tokens, usage.output_tokens >= 400) == (100, True)


def test_reasoning_beyond_the_cap_is_charged_and_from_then_on_reserved(one, running, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 5120}
    model.worker = lambda a: Raw(
        json.dumps(formats.write(a, Reply("ok")) | {"usage": usage}).encode()
    )
    assert one("thinker").usage.output_tokens == 5020
    plan = [subtask(f"s{n}", "thinker") for n in range(12)]
    job = running.run(plan=plan, limits={"tokens": 20_000})
    assert (job.state, job.usage.output_tokens) == ("paused", 3 * 5020)


def test_a_refusal_with_another_cause_is_not_trimmed_and_is_no_moderation(one, model):
    model.worker = lambda asked: Failure(400, "A value violates the schema: over 4096.")
    assert "refused the request" in one("chat", LONG).error
    assert len(model.asked) - len(model.by_supervisor) == 1


def test_a_call_that_groq_could_not_read_is_asked_for_again(one, model):
    unread = Failure(400, "Failed to call a function.", "tool_use_failed")
    model.worker = lambda asked: unread if len(model.asked) == 1 else "Done."
    assert one("chat").output == "Done."


def ollama(asked, read, *calls):
    body = formats.write(asked, Reply("A guess.", list(calls), input_tokens=read))
    return Raw(json.dumps(body | {"system_fingerprint": "fp_ollama"}).encode())


@pytest.mark.parametrize(
    "script",
    [lambda asked: Reply("A guess.", input_tokens=4096), lambda asked: ollama(asked, 3127)],
    ids=["tokens cut", "messages dropped"],
)
def test_a_reply_to_a_silently_cut_prompt_is_charged_and_not_used(one, model, script):
    model.worker = script
    failed = one("chat", LONG)
    assert (failed.state, failed.usage.requests) == ("failed", 1)
    assert "OLLAMA_CONTEXT_LENGTH" in failed.error
    assert "context_window" in failed.error


@pytest.mark.parametrize(("second", "state"), [(3900, "failed"), (6900, "done")])
def test_a_count_that_does_not_grow_with_the_prompt_shows_a_cut(one, model, second, state):
    model.worker = steps(
        lambda a: ollama(a, 3800, call("page", number=1)), lambda a: ollama(a, second)
    )
    assert one("chat").state == state


TEXTS = {
    "English": "Many words make a long text. ",
    "numbers": "2026-03-15,12345678,1234.50\n",
    "Chinese": "本合同约定的付款期限为收到发票之日起三十日内。",
    "Russian": "Государственная программа предусматривает финансирование. ",
    "padded": f"| item{' ' * 70}| ok{' ' * 60}|\n",
}


def counted(text):
    """A token for each digit, word and mark, and for two Chinese characters."""
    return len(re.findall(r"[\u4e00-\u9fff]{1,2}|[^\W\d]+|\S", text))


def text_of(kind, size):
    return TEXTS[kind] * (size // counted(TEXTS[kind]))


@pytest.mark.parametrize("kind", TEXTS)
def test_a_prompt_that_happens_to_have_4096_tokens_is_not_taken_for_cut(one, model, kind):
    model.worker = lambda a: ollama(a, 4096 + counted(a.text) - counted(model.by_workers[0].text))
    assert one("chat", text_of(kind, 3600)).output == "A guess."


@pytest.mark.parametrize("kind", ["Russian", "padded"])
def test_long_words_and_padding_raise_no_alarm_behind_a_proxy(one, model, kind):
    model.worker = lambda asked: Reply("A guess.", input_tokens=4096)
    assert one("chat", text_of(kind, 1700)).output == "A guess."


@pytest.mark.parametrize(("second", "state"), [(4096, "failed"), (4099, "done")])
def test_a_proxys_low_count_of_numbers_is_a_cut_only_if_it_sticks(one, model, second, state):
    model.worker = lambda a: Reply("A guess.", input_tokens=second if model.asked[1:] else 4096)
    assert one("chat", text_of("numbers", 14_000)).state == state


@pytest.mark.parametrize(
    ("kind", "read"),
    [("English", 4096), ("numbers", 4096), ("numbers", 4095), ("Chinese", 4096), ("Chinese", 4098)],
)
def test_even_a_small_cut_shows_in_a_count_that_sticks(one, model, kind, read):
    model.worker = lambda asked: ollama(asked, read)
    assert "OLLAMA_CONTEXT_LENGTH" in one("chat", text_of(kind, 4200)).error


@pytest.mark.parametrize("kind", TEXTS)
def test_a_dropped_message_shows_in_any_kind_of_text(one, model, kind):
    model.worker = lambda asked: ollama(asked, 2700)
    assert "OLLAMA_CONTEXT_LENGTH" in one("chat", text_of(kind, 5400)).error


@pytest.mark.parametrize(("is_dropped", "state"), [(True, "failed"), (False, "done")])
def test_a_count_just_below_a_window_is_checked_for_a_dropped_opening(
    one, model, is_dropped, state
):
    def script(asked):
        if not asked.step:
            return ollama(asked, 500, call("page", number=1))
        grown = counted(asked.text) - counted(model.by_workers[1].text)
        return ollama(asked, 4068 if is_dropped else 4068 + grown)

    model.worker = script
    assert (one("chat").state, len(model.by_workers)) == (state, 3)


def test_the_window_that_the_error_asks_for_mends_the_cut(one, model):
    model.worker = lambda asked: ollama(asked, min(tokens(asked), 4096))
    assert one("told", LONG).state == "done"


@pytest.mark.parametrize(("worker", "most_refused"), [("bedrock", 0), ("routed", 0), ("alias", 1)])
def test_claudes_thinking_is_dropped_after_a_trim_under_any_name(one, model, worker, most_refused):
    def script(asked):
        if "left out" in asked.text and "Thought 0." in asked.text:
            return Failure(400, "The block is bound to a different conversation.")
        return page(asked, asked.step, 8, thinking=f"Thought {asked.step}.")

    model.worker = script
    assert one(worker).output == "Done."
    assert "Thought 0." in model.by_workers[1].text
    assert "left out" in model.by_workers[-1].text
    assert sum(not each.answered for each in model.by_workers) == most_refused


@pytest.mark.parametrize("name", ["bedrock", "routed"])
def test_sonnet_is_never_forced_to_call_a_tool(running, model, name):
    model.supervisor = steps("Let me think.", delegate(subtask("a", "chat")), finish("Done."))
    job = running.cli("submit", "A goal.", "--model", name).stdout.split()[0]
    assert running.wait(job).answer == "Done."
    assert not running.events(job, "model_call_failed")


@pytest.mark.parametrize(
    ("worker", "path", "named", "cap"),
    [
        ("dated", "/openai/deployments/prod/chat/completions", "gpt-4.1", 8192),
        ("reasoning", "/openai/v1/responses", "prod", 32_000),
        ("portal", "/openai/v1/responses", "prod", 8192),
        ("responses", "/openai/v1/responses", "gpt-4.1", 8192),
        ("narrow", "/openai/v1/chat/completions", "prod", 2048),
    ],
)
def test_an_azure_deployment_has_its_models_price_window_and_profile(
    one, model, worker, path, named, cap
):
    usage = one(worker).usage
    [asked] = model.by_workers
    assert (asked.path, asked.model, asked.cap) == (path, named, cap)
    assert (usage.usd > 0, usage.unpriced_requests) == (True, 0)


def test_a_deployment_named_alone_is_known_by_the_model_in_its_reply(one, model):
    def script(asked):
        body = formats.write(asked, page(asked, asked.step, 1)) | {"model": "gpt-4"}
        return Raw(json.dumps(body).encode())

    model.worker = script
    usage = one("unnamed").usage
    assert (usage.usd > 0, usage.unpriced_requests) == (True, 0)
    assert [(a.model, a.cap) for a in model.by_workers] == [("prod", 8192), ("prod", 2048)]


def test_a_deployment_named_alone_keeps_to_one_api(one, model):
    def script(asked):
        body = formats.write(asked, page(asked, asked.step, 1)) | {"model": "gpt-5.4-2026-03-05"}
        return Raw(json.dumps(body).encode())

    model.worker = script
    assert one("own").output == "Done."
    assert [asked.path for asked in model.by_workers] == ["/openai/v1/chat/completions"] * 2
