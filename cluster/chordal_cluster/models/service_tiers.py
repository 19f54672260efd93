"""How a call is served, where that changes its price: its tier, its speed and its region."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from chordal_cluster.models.catalog import ResolvedModel

DEARER_TIERS = ("priority", "fast", "ultrafast", "performance")
SAME_TIER = {"priority": "fast", "fast": "priority"}
"""OpenAI takes both names, and reports "priority" for either."""
US_ONLY = Decimal("1.1")
"""Anthropic's surcharge, which genai-prices does not list."""
VERTEX_HEADER = "x-vertex-ai-llm-shared-request-type"


@dataclass(frozen=True)
class Service:
    tier: str | None = None
    is_fast: bool = False
    is_us_only: bool = False

    @property
    def surcharge(self) -> Decimal:
        return US_ONLY if self.is_us_only else Decimal(1)

    def price_context(self, listed: list[Mapping[str, Any]]) -> dict[str, str] | None:
        """For genai-prices, given a model's variants. Null if it costs more than any of them."""
        context = {}
        for tier in (SAME_TIER.get(self.tier or ""), self.tier):
            if tier and {"service_tier": tier} in listed:
                context["service_tier"] = tier
        if self.tier in DEARER_TIERS and not context:
            return None
        if self.is_fast:
            return context | {"speed": "fast"} if {"speed": "fast"} in listed else None
        return context


STANDARD = Service()


def asked_for(resolved: ResolvedModel) -> Service:
    settings = resolved.spec.settings
    body, headers = (_mapping(settings.get(name)) for name in ("extra_body", "extra_headers"))
    if resolved.provider == "anthropic":  # Its own tiers are capacity that is paid for in advance.
        return Service(None, body.get("speed") == "fast", body.get("inference_geo") == "us")
    # As in the request: the body's field replaces OpenAI's setting, which replaces the common one.
    tiers = [body.get("service_tier"), settings.get("openai_service_tier")]
    if resolved.provider.startswith("google"):
        tiers = [value for name, value in headers.items() if name.lower() == VERTEX_HEADER]
    tier = next(filter(None, [*tiers, settings.get("service_tier")]), None)
    return Service(tier and str(tier).lower())


def served(resolved: ResolvedModel, details: Mapping[str, Any] | None) -> Service:
    """`details` are a reply's. A provider bills the tier that it used, whichever was asked for."""
    asked, details = asked_for(resolved), details or {}
    tier = details.get("service_tier") or details.get("traffic_type")
    if not isinstance(tier, str) or resolved.provider == "anthropic":
        return replace(asked, is_fast=asked.is_fast or details.get("speed") == "fast")
    if (tier := tier.lower().removeprefix("on_demand_")) in DEARER_TIERS:
        resolved.learnt.dearer_tiers.add(tier)
    return replace(asked, tier=tier)


def possible(resolved: ResolvedModel) -> set[Service]:
    """A call may be moved to the standard tier, and one that names none gets its account's."""
    asked = asked_for(resolved)
    tiers = {asked.tier, None}
    if asked.tier in (None, "auto"):
        tiers |= resolved.learnt.dearer_tiers
    return {replace(asked, tier=tier) for tier in tiers}


def caches_for_an_hour(resolved: ResolvedModel) -> bool:
    body = _mapping(resolved.spec.settings.get("extra_body"))
    return _mapping(body.get("cache_control")).get("ttl") == "1h"


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
