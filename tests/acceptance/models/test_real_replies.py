"""Replies and errors as providers really send them, through each provider's own SDK."""

import json

import pytest

from harness.model import Failure, HangUp, Raw, call, delegate, finish, steps, subtask
from harness.providers.formats import Call, Reply
from harness.providers.prompt_cache import PromptCache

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
SPECS["priced"] = SPECS["claude"] | {"usd_per_million_tokens": {"input": 10, "output": 0}}
SPECS["hasty"] = SPECS["chat"] | {"timeout": 1}
SPECS["capped"] = SPECS["claude"] | {"max_output_tokens": 500}
SPECS["toolless"] = SPECS["chat"] | {"name": "openai-chat:gpt-6.1-sol"}
SPELLINGS = {
    "bare": ("gpt-6.1-sol", "MODEL_URL", "responses", "gpt-6.1-sol"),
    "ollama": ("qwen3:8b", "MODEL_URL/v1", "chat", "qwen3:8b"),
    "mistral": ("mistral:7b", "MODEL_URL/v1", "chat", "mistral:7b"),
    "prefixed": ("ollama:qwen3:8b", "MODEL_URL/v1", "chat", "qwen3:8b"),
    "azure": ("azure:gpt-4.1", "MODEL_URL", "chat", "gpt-4.1"),
    "dated": ("azure:gpt-4.1", "MODEL_URL/openai/deployments/x?api-version=1", "chat", "gpt-4.1"),
    "azure-sol": ("azure:gpt-6.1-sol", "MODEL_URL/openai/v1/", "responses", "gpt-6.1-sol"),
}
for alias, (name, url, *_) in SPELLINGS.items():
    SPECS[alias] = {"name": name, "base_url": url, "max_output_tokens": 77}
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
BARE_CALL = {"id": "1", "object": "chat.completion", "model": "m"}
BARE_MESSAGE = {"role": "assistant", "tool_calls": [{"function": json.loads(PAY)}]}
BARE_CALL["choices"] = [{"index": 0, "message": BARE_MESSAGE}]


def one(running, worker="chat"):
    return running.run(plan=[subtask("a", worker)]).subtasks[0]


@pytest.mark.parametrize(
    ("worker", "stop"),
    [
        ("chat", "content_filter"),
        ("responses", "content_filter"),
        ("chat", "sensitive"),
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
        ("chat", "network_error"),
        ("chat", "max_tokens"),
        ("claude", "pause_turn"),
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


@pytest.mark.parametrize("tokens", [-5, 40_000_000, 10**18])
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
        '<tool_call>pay<arg_key>to</arg_key>\n<arg_value>["a"]</arg_value></tool_call>',
        '[TOOL_CALLS]pay[ARGS]{"to": ["a"]}',
        f"<think>I must pay.</think>{PAY}",
        call("pay", to='["a"]'),
        Call("pay", {"to": ["a"]}, id=""),
        Call("pay", {"to": ["a"]}, id=None),
        Raw(json.dumps(BARE_CALL).encode()),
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
        "Models write <think>thoughts</think> first.",
        f"Like this:\n```\n<tool_call>{PAY}</tool_call>\n```",
    ],
)
def test_an_answer_that_only_looks_like_a_call_stays_an_answer(running, model, answer):
    model.worker = lambda asked: answer
    assert (one(running).output, running.marks("pay")) == (answer, [])


def test_a_broken_call_in_text_is_sent_back_and_a_string_argument_stays_a_string(running, model):
    model.worker = steps(f"<tool_call>{PAY[:-5]}", call("pay", to=["a"], note="[1,2]"), "Done.")
    assert (one(running).output, running.marks("pay")) == ("Done.", ["['a'] [1,2]"])
    assert "not valid JSON" in model.asked[1].last


@pytest.mark.parametrize(
    "reply",
    [f"I will pay now.\n<tool_call>{PAY}</tool_call>", "<tool_call>pay a", "<think>Should I pay"],
)
def test_a_reply_that_is_neither_plainly_a_call_nor_an_answer_is_sent_back(running, model, reply):
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else reply
    assert (one(running).output, running.marks("pay")) == ("Done.", [])
    assert len(model.asked[1].said) == 2


def test_ids_that_a_server_repeats_are_made_unique(running, model):
    same = [Call("page", {"number": n}, id="same") for n in range(3)]
    model.worker = steps(same[:2], same[2], lambda asked: str(len(asked.results)))
    assert one(running, "claude").output == "3"


@pytest.mark.parametrize("worker", MODELS)
def test_a_reply_that_is_all_thinking_is_told_so_and_gets_a_larger_cap(running, model, worker):
    thought = Reply(thinking="Hmm.", cut_off=True)
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else thought
    assert one(running, worker).output == "Done."
    assert [a.cap for a in model.asked] == ([8192, 16384] if worker == "chat" else [32000, 64000])
    assert "was cut off" in model.asked[1].last


def test_a_cap_that_the_user_set_is_never_raised_and_the_error_names_it(running, model):
    model.worker = lambda asked: Reply("Half", cut_off=True)
    assert "500 tokens, the model's `max_output_tokens`" in one(running, "capped").error
    assert [asked.cap for asked in model.asked] == [500, 500]


def test_the_larger_default_cap_never_pauses_a_job(running, model):
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else Reply("Half", cut_off=True)
    assert running.run(plan=[subtask("a", "claude")], limits={"tokens": 11_000}).state == "done"
    assert [asked.cap for asked in model.asked] == [8192, 8192]


def test_a_default_cap_that_the_model_does_not_allow_is_lowered(running, model):
    refusal = Failure(400, "max_tokens is too large: 8192. This model supports at most 4096.")
    model.worker = lambda asked: refusal if asked.cap > 4096 else "Done."
    assert one(running).output == "Done."


@pytest.mark.parametrize("worker", MODELS)
@pytest.mark.parametrize(
    "body",
    [
        Raw(b"<html>Sign in</html>", "text/html"),
        Raw(b'{"id": "a', length=99),
        Raw(b'{"choices": []}'),
    ],
    ids=["html", "half", "no choices"],
)
def test_a_body_that_is_no_reply_costs_one_retry(running, model, worker, body):
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else body
    done = one(running, worker)
    assert (done.output, done.usage.requests + done.usage.lost_requests) == ("Done.", 2)


def test_an_error_inside_a_200_is_handled_by_its_own_code(running, model):
    limited = Raw(json.dumps({"error": {"code": 429, "message": "Slow down."}}).encode())
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else limited
    done = one(running)
    assert (done.output, done.usage.lost_requests) == ("Done.", 0)


def test_a_call_that_hangs_costs_one_retry(running, model):
    gate = model.gate()
    model.worker = lambda asked: "Done." if len(model.asked) > 1 else gate.wait() and "Late."
    done = one(running, "hasty")
    assert (done.output, done.usage.lost_requests) == ("Done.", 1)


def test_a_request_that_the_library_refuses_costs_nothing_and_names_the_remedy(running, model):
    done = one(running, "toolless")
    assert "Name the model openai:gpt-6.1-sol" in done.error
    assert (done.usage.usd, done.usage.lost_requests, model.asked) == (0, 0, [])


@pytest.mark.parametrize("worker", SPELLINGS)
def test_each_spelling_of_a_model_works_with_tools_and_keeps_its_cap(running, model, worker):
    model.worker = steps(call("pay", to=["a"]), "Done.")
    assert one(running, worker).output == "Done."
    assert {(a.format, a.model, a.cap) for a in model.asked} == {(*SPELLINGS[worker][2:], 77)}


def test_a_provider_that_does_not_exist_is_named_before_any_job(running):
    ran = running.cli(
        "team", "--team", running.write("odd.yaml", "workers: {w: {model: qwen3:8b}}")
    )
    assert 'unknown provider "qwen3"' in ran.stderr


def test_doctor_tries_each_model_with_a_tool_and_says_what_it_cost(running, model):
    replies = {"anthropic": call("report_ready", word="ready"), "chat": "Ready!"}
    model.worker = lambda asked: replies.get(asked.format, Failure(401, "Bad key."))
    names = ["claude", "chat", "gemini"]
    team = {"models": {n: SPECS[n] for n in names}, "supervisor": {"model": "claude"}}
    team["workers"] = {name: {"model": name} for name in names}
    path = running.write("three.yaml", json.dumps(team).replace("MODEL_URL", model.url))
    running.cli("doctor", "--team", path)
    assert model.asked == []
    ran = running.cli("doctor", "--models", "--json", "--team", path)
    found = [each for each in json.loads(ran.stdout)["findings"] if each["check"] == "models"]
    assert (ran.status, [each["level"] for each in found]) == (1, ["ok", "error", "error"])
    assert "120 tokens, which cost $0.00040" in found[0]["text"]
    assert "did not call the tool" in found[1]["text"]
    assert ("was refused" in found[2]["text"], len(model.asked)) == (True, 3)


def test_a_supervisor_is_forced_to_call_a_tool_until_its_server_refuses_that(cluster, model):
    def supervise(asked):
        if "json_schema" in asked.body:
            return Failure(400, "Unrecognized request argument supplied: json_schema")
        if asked.body.get("tool_choice") == "required":
            return Failure(500, "This server has no tool_choice.")
        return steps(
            call("ask", question="Have we any desks?"), delegate(subtask("a", "w")), finish()
        )(asked)

    model.supervisor = supervise
    team = "models: {m: {name: small, base_url: MODEL_URL}}\nsupervisor: {model: m}"
    cluster.team(f"{team}\nworkers: {{w: {{output: {{type: array}}}}}}").start()
    model.worker = lambda asked: json.dumps(
        [asked.body["response_format"]["json_schema"]["schema"]]
    )
    assert cluster.run("Have we any desks").subtasks[0].output == [{"type": "array"}]
    forced = [asked.body.get("tool_choice") == "required" for asked in model.by_supervisor]
    assert forced == [True, True, False, False, False]
    assert "the user's own question" in model.by_supervisor[3].last


def test_an_array_reaches_the_model_whole(running, model):
    model.worker = steps(call("numbers"), lambda asked: asked.last)
    assert json.loads(one(running).output) == {"values": list(range(2000))}


def test_a_price_of_ones_own_still_prices_claudes_cache(running, model):
    model.worker = lambda asked: Reply("Done.", cache_read_tokens=1000, cache_write_tokens=2000)
    assert one(running, "priced").usage.usd == pytest.approx((100 + 100 + 2500) * 10 / 1e6)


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
    job = running.client.jobs()[0].id
    assert "saved by the prompt cache" in running.cli("status", job).stdout
    assert "Saved by the prompt cache" in running.client.report(job)
    assert cached.usd + cached.cache_saved_usd == pytest.approx(plain.usd, rel=0.01)
