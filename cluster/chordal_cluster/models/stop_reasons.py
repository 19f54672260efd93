"""Tells a reply that was refused, filtered or broken off from one that can be used.

The provider's own word is read too, since pydantic-ai gives no `finish_reason` for some.
"""

from pydantic_ai.messages import ModelResponse

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_cluster.secrets import hide_all
from chordal_schemas.text import clip

FILTERED = {"refusal", "content_filter", "safety", "recitation", "guardrail_intervened"}
BROKEN_OFF = {
    *("error", "abort", "aborted", "cancelled", "failed", "other", "model_length"),
    *("insufficient_system_resource", "malformed_function_call", "unexpected_tool_call"),
}


def failure_of(response: ModelResponse, resolved: ResolvedModel) -> ModelFailure | None:
    details = response.provider_details or {}
    own = details.get("finish_reason") or details.get("block_reason") or response.finish_reason
    words = {str(own).lower(), response.finish_reason}
    if words & FILTERED or details.get("refusal"):
        why = clip(hide_all(": ".join(map(str, filter(None, [own, details.get("refusal")])))), 300)
        return ModelFailure("filtered", f"{resolved.label} refused to answer ({why}).")
    if words & BROKEN_OFF:
        return ModelFailure("passing", f"{resolved.label} broke off its reply ({own}).")
    return None
