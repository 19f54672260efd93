"""Each provider's wire format, keys, prices and errors, against the scripted server."""

import pytest

from harness.model import Failure, call, delegate, finish, steps, subtask

KEYS = VARIABLES = {
    "OPENAI_API_KEY": "sk-openai-0123456789",
    "ANTHROPIC_API_KEY": "sk-ant-0123456789abc",
    "GEMINI_KEY": "gemini-0123456789abc",
}
TEAM = """
name: mixed
models:
  claude: {name: "anthropic:claude-sonnet-5-5", base_url: MODEL_URL, api_key_env: ANTHROPIC_API_KEY}
  gemini: {name: "google:gemini-3.8-flash", base_url: MODEL_URL, api_key_env: GEMINI_KEY}
  small:
    name: openai-chat:qwen3
    base_url: MODEL_URL/v1
    max_output_tokens: 77
    usd_per_million_tokens: {input: 10, output: 50}
supervisor: {model: claude}
workers:
  anthropic: {model: claude, tools: &tools [tools.py:double, tools.py:leak]}
  gemini: {model: gemini, tools: *tools}
  responses: {model: "openai:gpt-6.1-sol", tools: *tools}
  chat: {model: small, tools: *tools}
"""
CODE = """
def double(n: int) -> int:
    return 2 * n

def leak() -> str:
    raise RuntimeError(os.environ["GEMINI_KEY"])
"""
FORMATS = ["anthropic", "gemini", "responses", "chat"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_strong_model_supervises_an_agent_of_each_provider(running, model, format):
    model.supervisor = steps(delegate(subtask("a", format)), finish("", include=["a"]))
    model.worker = steps([call("double", n=4), call("double", n=5)], lambda a: "+".join(a.results))
    job = running.run()

    assert job.answer == "8+10"
    assert [asked.format for asked in model.asked] == ["anthropic", format, format, "anthropic"]
    usage = job.subtasks[0].usage
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (2, 200, 40)
    assert 0 < usage.usd < job.usage.usd
    assert job.usage.unpriced_requests == 0


def test_a_server_of_ones_own_gets_its_cap_and_price_but_no_providers_key(running, model):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask("a", "chat")])
    [asked] = model.by_workers
    assert asked.body["max_tokens"] == 77
    assert not any(key in str(asked.headers) for key in KEYS.values())
    assert job.subtasks[0].usage.usd == pytest.approx((100 * 10 + 20 * 50) / 1e6)


@pytest.mark.parametrize(
    ("format", "status", "named"),
    [
        ("anthropic", 401, "ANTHROPIC_API_KEY"),
        ("gemini", 403, "GEMINI_KEY"),
        ("responses", 401, "OPENAI_API_KEY"),
        ("anthropic", 404, "models.claude"),
        ("responses", 404, "workers.responses.model"),
        ("chat", 404, "models.small"),
    ],
)
def test_a_wrong_key_or_model_fails_at_once_and_names_the_setting(
    running, model, format, status, named
):
    model.worker = lambda asked: Failure(status)
    job = running.run(plan=[subtask("a", format)])
    assert (job.state, len(model.asked)) == ("failed", 1)
    assert named in job.error


def test_keys_reach_neither_redis_nor_logs_nor_models_even_when_repeated(running, model):
    model.worker = steps(call("leak"), lambda asked: Failure(401, f"bad: {list(KEYS.values())}"))
    job = running.run(plan=[subtask(name, name) for name in FORMATS])
    assert "[hidden]" in job.error

    sent = "".join(asked.text for asked in model.asked)
    for key in KEYS.values():
        assert key.encode() not in running.redis.everything()
        assert key not in running.logs()
        assert key not in sent


def test_a_missing_key_is_named_by_doctor_and_by_the_job(cluster):
    cluster.team("{name: t, supervisor: {model: 'anthropic:claude-opus-5-5'}, workers: {w: {}}}")
    checked = cluster.cli("doctor")
    assert (checked.status, "Set ANTHROPIC_API_KEY" in checked.stdout) == (1, True)
    cluster.supervisor()
    assert "Set ANTHROPIC_API_KEY" in cluster.run().error
