"""Keeps a conversation within its model's context window."""

from chordal_cluster.models import prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.conversation import BYTES_PER_TOKEN, Conversation
from chordal_schemas.journal import Trim

# Each trim spoils the provider's prompt cache, so it makes room for several steps.
TRIM_AT, TRIM_TO = 0.9, 0.4
SHORTEST_EXCERPT = 1000
SMALLEST_LEARNT = 8000


def window_of(resolved: ResolvedModel, conversation: Conversation) -> int | None:
    spec = resolved.spec
    known = spec.context_window or (
        None if spec.base_url else prices.listed_window(resolved.provider, resolved.model_name)
    )
    return min(filter(None, [known, conversation.learnt_windows.get(spec.name)]), default=None)


def learn(resolved: ResolvedModel, conversation: Conversation) -> None:
    """Only for this conversation: the cause may be its own, such as one huge attachment."""
    spec = resolved.spec
    refused = (
        conversation.likely_tokens(spec.name)
        + fitted(resolved, conversation).spec.max_output_tokens
    )
    conversation.learnt_windows[spec.name] = max(refused * 3 // 4, SMALLEST_LEARNT)


def fitted(resolved: ResolvedModel, conversation: Conversation) -> ResolvedModel:
    """Servers count the output cap against the window. A cap that the user set stays."""
    spec, window = resolved.spec, window_of(resolved, conversation)
    if not window or "max_output_tokens" in spec.model_fields_set:
        return resolved
    return resolved.with_output_at_most(window // 4)


def needed_trim(resolved: ResolvedModel, conversation: Conversation) -> Trim | None:
    if (window := window_of(resolved, conversation)) is None:
        return None
    room = window - fitted(resolved, conversation).spec.max_output_tokens
    size = conversation.likely_tokens(resolved.spec.name)
    if size <= room * TRIM_AT or room <= 0:
        return None
    return trim(conversation, size - room * TRIM_TO, size - room * TRIM_AT * 0.8)


def trim(conversation: Conversation, wanted: float, needed: float) -> Trim | None:
    """Frees `wanted` tokens by clearing old steps. Cuts into the rest only to free `needed`."""
    old, latest = conversation.sizes()
    kept: dict[int, int] = {}
    freed = 0.0
    for position, size in old.items():
        if freed < wanted:
            kept[position] = 0
            freed += size / BYTES_PER_TOKEN
    while freed < needed and latest:
        position = max(latest, key=latest.__getitem__)
        if (shorter := latest[position] * 3 // 4) < SHORTEST_EXCERPT:
            break
        freed += (latest[position] - shorter) / BYTES_PER_TOKEN
        kept[position] = latest[position] = shorter
    return Trim(kept=kept) if kept else None
