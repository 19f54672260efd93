"""Which of pydantic-ai's `ModelSettings` a team file may pass to a provider."""

import itertools
import re
from typing import Any

from chordal_schemas.text import suggestion

COMMON = (
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty"),
    *("logit_bias", "stop_sequences", "parallel_tool_calls", "thinking", "thinking_summary"),
    *("citations", "service_tier", "extra_headers", "extra_body"),
)
OF_PROVIDERS = (
    *("anthropic_thinking", "anthropic_effort", "anthropic_metadata", "anthropic_betas"),
    *("openai_store", "openai_user", "openai_reasoning_effort", "openai_reasoning_summary"),
    *("openai_text_verbosity", "openai_service_tier", "openai_prompt_cache_key"),
    *("google_thinking_config", "google_safety_settings", "google_labels"),
)
# The gateway reserves each call's worst case and does all retrying, so it must own these.
OWNED = {
    r"max_?(completion_?|output_?|new_?)?tokens.*": "Set `max_output_tokens`",
    r"max_(gen_)?len(gth)?|(num|n)_predict": "Set `max_output_tokens`",
    r"n|best_of|candidate_?count": "Chordal asks for one reply to each call",
    r"(max|num)_retries|fallbacks|models": "Set the model's `retry_seconds` or `fallback`",
    r"(request_|first_event_)?timeout": "Set the model's `timeout`",
    r"cache": "Set the model's `prompt_cache`",
}


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    body = settings.get("extra_body")
    body = body if isinstance(body, dict) else {}
    nested = [v for k, v in body.items() if isinstance(v, dict) and k != "metadata"]
    for name in itertools.chain(settings, body, *nested):
        for pattern, instead in OWNED.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                raise ValueError(f'cannot hold "{name}". {instead}.')
    for name in settings.keys() - {*COMMON, *OF_PROVIDERS}:
        raise ValueError(f'has no "{name}". {suggestion(name, [*COMMON, *OF_PROVIDERS])}')
    return settings
