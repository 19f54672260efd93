"""Tells a reply that was refused, filtered or broken off from one that can be used.

The provider's own word is read too, since pydantic-ai gives no `finish_reason` for some.
"""

import re

from pydantic_ai.messages import ModelResponse

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.secrets import hide_all
from chordal_schemas.text import clip

FILTERED = re.compile("refus|filter|safety|recitation|guardrail|sensitive|toxic|moderat|prohibited")
BROKEN_OFF = re.compile(
    "error|abort|cancel|fail|other|timeout|repetition|pause|incomplete|model_length|insufficient"
    "|malformed|unexpected"
)
CUT_OFF = re.compile("max_?(output_|new_)?tokens|^length|context_window")


def failure_of(response: ModelResponse, resolved: ResolvedModel) -> ModelFailure | None:
    """Also gives a reply that was cut off the usual `finish_reason`, whatever its server's word."""
    details = response.provider_details or {}
    own = details.get("finish_reason") or details.get("block_reason") or response.finish_reason
    words = f"{own} {response.finish_reason}".lower()
    if CUT_OFF.search(words):
        response.finish_reason = "length"
    elif FILTERED.search(words) or details.get("refusal"):
        why = clip(hide_all(": ".join(map(str, filter(None, [own, details.get("refusal")])))), 300)
        return ModelFailure("filtered", f"{resolved.label} refused to answer ({why}).")
    elif BROKEN_OFF.search(words):
        return ModelFailure("passing", f"{resolved.label} broke off its reply ({own}).")
    if not (own or response.parts):
        return ModelFailure("passing", f"{resolved.label} sent a body with no reply in it.")
    return None
