"""What a call reserves and is billed, by how it is served. The figures are the list prices."""

from collections import defaultdict

import pytest
from pydantic_ai.usage import RequestUsage

from chordal_cluster.models import catalog, prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import ModelSpec

GPT = "openai:gpt-5.4"
"""$15 for a million tokens of output. Flex costs $7.50, and priority $30."""
OPUS = "anthropic:claude-opus-5-5"
VERTEX_PRIORITY = {"extra_headers": {"X-Vertex-AI-LLM-Shared-Request-Type": "priority"}}


@pytest.fixture(autouse=True)
def no_tier_reported_yet(monkeypatch):
    monkeypatch.setattr(catalog, "_learnt", defaultdict(catalog.Learnt))


def model(name, settings=None, **more):
    spec = ModelSpec(name=name, settings=settings or {}, max_output_tokens=1000, **more)
    return ResolvedModel(spec, "models.m")


def billed(resolved, **details):
    """In dollars for a million tokens, as is `reserved`."""
    return prices.bill(resolved, RequestUsage(output_tokens=1000), details)["nano"] / 1e6


def reserved(resolved):
    return prices.worst_case(resolved, 0) / 1e6


@pytest.mark.parametrize(
    ("settings", "reported", "reservation", "bill"),
    [
        ({}, "default", 15, 15),
        ({"service_tier": "priority"}, "priority", 30, 30),
        ({"service_tier": "priority"}, None, 30, 30),
        ({"service_tier": "priority"}, "default", 30, 15),
        ({"openai_service_tier": "fast"}, "priority", 30, 30),
        ({"extra_body": {"service_tier": "priority"}}, None, 30, 30),
        ({"service_tier": "flex", "openai_service_tier": "priority"}, None, 30, 30),
        ({"openai_service_tier": "flex", "extra_body": {"service_tier": "fast"}}, None, 30, 30),
        ({"service_tier": "flex"}, "flex", 15, 7.5),
        ({"service_tier": "flex"}, "default", 15, 15),
    ],
)
def test_a_tier_is_reserved_as_asked_for_and_billed_as_served(
    settings, reported, reservation, bill
):
    resolved = model(GPT, settings)
    assert (reserved(resolved), billed(resolved, service_tier=reported)) == (reservation, bill)


def test_an_accounts_own_tier_is_billed_and_from_then_on_reserved():
    assert (billed(model(GPT), service_tier="priority"), reserved(model(GPT))) == (30, 30)
    assert reserved(model(GPT, {"service_tier": "default"})) == 15


@pytest.mark.parametrize(
    ("name", "settings", "times"),
    [
        ("google:gemini-4-neon", {"service_tier": "priority"}, 1.8),
        ("google:gemini-4-neon", VERTEX_PRIORITY, 1.8),
        ("google:gemini-4-neon", {"openai_service_tier": "priority"}, 1),
        (OPUS, {"service_tier": "priority"}, 1),
        (OPUS, {"extra_body": {"speed": "fast"}}, 2),
        (OPUS, {"extra_body": {"inference_geo": "us"}}, 1.1),
        (OPUS, {"extra_body": {"speed": "fast", "inference_geo": "us"}}, 2.2),
    ],
)
def test_other_providers_surcharges_are_reserved_and_billed(name, settings, times):
    expected = pytest.approx(billed(model(name)) * times)
    assert (reserved(model(name, settings)), billed(model(name, settings))) == (expected, expected)


@pytest.mark.parametrize("price", [None, {"input": 4, "output": 0}])
def test_a_cache_that_lasts_an_hour_is_reserved_at_twice_the_price_of_input(price):
    settings = {"extra_body": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}}
    resolved = model(OPUS, settings, usd_per_million_tokens=price)
    plain = prices.bill(resolved, RequestUsage(input_tokens=1000))["nano"]
    assert prices.worst_case(resolved, 1000) - prices.worst_case(resolved, 0) == 2 * plain


def test_a_dearer_tier_with_no_listed_price_is_not_taken_for_the_standard_one():
    resolved = model("openai:gpt-5-nano", {"service_tier": "priority"})
    with pytest.raises(InputError, match="not known at its service tier"):
        prices.require(resolved)
    bill = prices.bill(resolved, RequestUsage(output_tokens=1000))
    assert (bill["unpriced_requests"], bill["nano"]) == (1, 400_000)


def test_azures_priority_tier_is_not_taken_for_its_standard_one():
    prices.require(model("azure:gpt-5.4"))
    resolved = model("azure:gpt-5.4", {"service_tier": "priority"})
    with pytest.raises(InputError, match="not known at its service tier"):
        prices.require(resolved)
    assert prices.bill(resolved, RequestUsage(output_tokens=1000))["unpriced_requests"] == 1


@pytest.mark.parametrize(("name", "tokens"), [("grok-4", 9192), ("grok-4-non-reasoning", 1000)])
def test_groks_reasoning_is_reserved_on_top_of_its_cap(name, tokens):
    price = {"input": 0, "output": 1000}
    assert reserved(model(f"openai-chat:{name}", usd_per_million_tokens=price)) == tokens


def test_a_team_files_price_is_what_its_model_costs_at_any_tier():
    price = {"input": 1, "output": 7}
    resolved = model(GPT, {"service_tier": "priority"}, usd_per_million_tokens=price)
    assert (reserved(resolved), billed(resolved, service_tier="priority")) == (7, 7)


@pytest.mark.parametrize(
    ("key", "small"), [*zip(["ANTHROPIC", "OPENAI", "GOOGLE"], catalog.SMALL_DEFAULTS, strict=True)]
)
def test_small_is_a_cheaper_model_of_the_provider_unless_one_is_named(monkeypatch, key, small):
    monkeypatch.setenv(f"{key}_API_KEY", "scripted")
    chosen, usual = (catalog.choose({}, name, "", None) for name in ("small", None))
    assert (chosen.spec.name, chosen.provider) == (small, usual.provider)
    assert prices.worst_case(chosen, 1000) < prices.worst_case(usual, 1000)
    assert catalog.choose({}, "small", "", "openai:named").spec.name == "openai:named"
