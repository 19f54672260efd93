"""Replies and errors as providers really send them, through each provider's own SDK."""

import json

import pytest

from harness.formats import Reply
from harness.model import Failure, HangUp, call, steps, subtask
from harness.prompt_cache import PromptCache

MODELS = {
    "chat": "openai-chat:scripted",
    "responses": "openai:gpt-6.1-sol",
    "claude": "anthropic:claude-sonnet-5-5",
    "gemini": "google:gemini-3.8-flash",
}
TOOLS = ["tools.py:pay", "tools.py:page", "tools.py:numbers"]
SPECS = {name: {"name": model, "base_url": "MODEL_URL"} for name, model in MODELS.items()}
SPECS["backed"] = SPECS["claude"] | {"fallback": "chat"}
SPECS["uncached"] = SPECS["claude"] | {"prompt_cache": False}
SPECS["tuned"] = SPECS["responses"] | {"settings": {"openai_store": True, "service_tier": "flex"}}
TEAM = json.dumps(
    {
        "name": "real",
        "models": SPECS,
        "supervisor": {"merge": "collect"},
        "workers": {name: {"model": name, "tools": TOOLS, "tries": 1} for name in SPECS},
    }
)
CODE = """
def pay(to: list[str], note: str = "") -> str:
    mark("pay", f"{to} {note}")
    return "Paid."

def page(number: int) -> str:
    return f"{number:04} " * 800

def numbers():
    import numpy
    return {"values": numpy.arange(2000)}
"""
PAY = '{"name": "pay", "arguments": {"to": ["a"]}}'


def one(running, worker="chat"):
    return running.run(plan=[subtask("a", worker)]).subtasks[0]


@pytest.mark.parametrize(
    ("worker", "stop"),
    [
        ("chat", "content_filter"),
        ("responses", "content_filter"),
        ("claude", "refusal"),
        ("gemini", "RECITATION"),
    ],
)
def test_a_refused_reply_is_no_result_runs_no_tool_and_is_paid_for(running, model, worker, stop):
    model.worker = lambda asked: Reply("Half a", [call("pay", to=["a"])], stop=stop)
    done = one(running, worker)
    assert (done.state, running.marks("pay"), len(model.asked)) == ("failed", [], 1)
    assert stop in done.error
    assert (done.usage.requests, done.usage.output_tokens) == (1, 20)


def test_a_refusal_goes_to_the_fallback(running, model):
    model.worker = lambda asked: "Done." if asked.format == "chat" else Reply("No", stop="refusal")
    assert one(running, "backed").output == "Done."


@pytest.mark.parametrize(
    ("worker", "stop"),
    [
        ("chat", "error"),
        ("chat", "abort"),
        ("chat", "model_length"),
        ("gemini", "MALFORMED_FUNCTION_CALL"),
        ("gemini", "OTHER"),
    ],
)
def test_a_reply_that_broke_off_is_tried_again(running, model, worker, stop):
    model.worker = lambda asked: "Whole." if len(model.asked) > 1 else Reply("Half", stop=stop)
    assert one(running, worker).output == "Whole."


@pytest.mark.parametrize("worker", MODELS)
@pytest.mark.parametrize("fault", [HangUp(), Failure(504)], ids=["hangs up", "504"])
def test_a_request_that_may_have_arrived_counts_as_lost(running, model, worker, fault):
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else fault
    done = one(running, worker)
    assert (done.output, done.usage.lost_requests, len(model.asked)) == ("Done.", 1, 2)


@pytest.mark.parametrize(
    "failure",
    [
        Failure(403, "This model requires moderation. Your input was flagged for violence."),
        Failure(429, "Request too large for gpt on tokens per min (TPM): Limit 9, Requested 99."),
    ],
    ids=["flagged", "too large for the quota"],
)
def test_a_request_that_can_never_work_fails_alone_and_at_once(running, model, failure):
    model.worker = lambda asked: failure if "Do a" in asked.prompt else "Done."
    job = running.run(plan=[subtask("a", "chat"), subtask("b", "chat")])
    assert [each.state for each in job.subtasks] == ["failed", "done"]
    # A prompt that is too large is tried with smaller output caps first.
    assert len(model.asked) <= 4
    assert "key" not in job.error


@pytest.mark.parametrize("tokens", [-5, 10**18])
def test_absurd_usage_does_not_corrupt_the_accounts(running, model, tokens):
    model.worker = lambda asked: Reply("Done.", input_tokens=tokens)
    assert 0 < one(running).usage.input_tokens < 10_000


@pytest.mark.parametrize(
    "reply",
    [
        f"<tool_call>\n{PAY}\n</tool_call>",
        f"I must pay.</think>\n<tool_call>{PAY}",
        f"[TOOL_CALLS][{PAY}]",
        f"```json\n{PAY}\n```",
        PAY.replace("arguments", "parameters"),
        '<tool_call><function=pay><parameter=to>\n["a"]\n</parameter></function></tool_call>',
        call("pay", to='["a"]'),
    ],
)
def test_a_call_that_is_written_as_text_or_with_quoted_arguments_runs(running, model, reply):
    model.worker = steps(reply, "Done.")
    assert (one(running).output, running.marks("pay")) == ("Done.", ["['a'] "])


@pytest.mark.parametrize(
    "answer",
    [
        f"Models write `<tool_call>{PAY}</tool_call>`.",
        PAY.replace("pay", "Ada"),
        "Close it with `</think>`.",
    ],
)
def test_an_answer_that_only_looks_like_a_call_stays_an_answer(running, model, answer):
    model.worker = lambda asked: answer
    assert (one(running).output, running.marks("pay")) == (answer, [])


def test_a_broken_call_in_text_is_sent_back_and_a_string_argument_stays_a_string(running, model):
    model.worker = steps(f"<tool_call>{PAY[:-5]}", call("pay", to=["a"], note="[1,2]"), "Done.")
    assert (one(running).output, running.marks("pay")) == ("Done.", ["['a'] [1,2]"])
    assert "not valid JSON" in model.asked[1].last


def test_an_array_reaches_the_model_whole(running, model):
    model.worker = steps(call("numbers"), lambda asked: asked.last)
    assert json.loads(one(running).output) == {"values": list(range(2000))}


def test_openai_stores_no_response_unless_the_settings_ask(running, model):
    one(running, "responses"), one(running, "tuned")
    sent = [(asked.body["store"], asked.body.get("service_tier")) for asked in model.asked]
    assert sent == [(False, None), (True, "flex")]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("{temprature: 0}", 'mean "temperature"'),
        ("{max_tokens: 9}", "`max_output_tokens`"),
        ("{extra_body: {generationConfig: {maxOutputTokens: 9}}}", "`max_output_tokens`"),
        ("{extra_body: {num_retries: 9}}", "`retry_seconds`"),
    ],
)
def test_a_setting_that_is_unknown_or_the_gateways_own_is_refused(running, settings, said):
    text = f"workers: {{w: {{}}}}\nmodels: {{m: {{name: 'openai:m', settings: {settings}}}}}"
    ran = running.cli("team", "--team", running.write("bad.yaml", text))
    assert (ran.status, "bad.yaml:2" in ran.stderr, said in ran.stderr) == (2, True, True), ran


def test_the_prompt_cache_cuts_a_long_agents_bill_to_under_a_quarter(running, model):
    cache = PromptCache()

    def work(asked):
        said = (
            {"calls": [call("page", number=asked.step)]} if asked.step < 29 else {"text": "Done."}
        )
        return cache.reply(asked, **said)

    model.worker = work
    plain, cached = one(running, "uncached").usage, one(running, "claude").usage
    print(f"Uncached ${plain.usd:.3f}, cached ${cached.usd:.3f}")
    assert (plain.cache_write_tokens, cached.requests) == (0, 30)
    assert cached.usd <= plain.usd / 4
    assert cached.cache_read_tokens > 0.9 * cached.input_tokens
    assert cached.usd + cached.cache_saved_usd == pytest.approx(plain.usd, rel=0.01)
