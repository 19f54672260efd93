"""Which of some short texts, such as past goals, are about the same thing as another."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from chordal_cluster.search import tokenizer

LONGEST = 1000
LIGHT = 0.25
"""The weight of a word that requests on any subject use, and of numbers and ids."""
REQUEST_WORDS = frozenset(
    tokenizer.terms(
        "please kindly thanks help need want like make create write draft produce prepare give get "
        "find look search research investigate check review analyse analyze analysis compare "
        "comparison summarise summarize summary explain describe tell show list suggest recommend "
        "plan build add fix update change use run work do done go put take send report overview "
        "answer question result detail information thing way task tool product customer user team "
        "file document short brief long quick simple good best top main key new latest current "
        "recent next last first one two three four five ten few many much more most other only "
        "just up out over now today tomorrow day week month year time word sentence paragraph "
        "page bullet point table format include sure"
    )
)


def related(query: str, texts: Sequence[str], top: int | None = None) -> list[tuple[int, float]]:
    """The positions of the `texts` related to `query`, with scores from 0 to 1, best first.

    Equal scores keep their order. It takes CPU time: call it off the event loop.
    """
    asked = _weights(query)
    candidates = [_weights(text) for text in texts]
    counts = Counter(term for each in (asked, *candidates) for term in each)
    rarity = {term: 1 + math.log((len(texts) + 1) / count) for term, count in counts.items()}

    def by_rarity(weights: Mapping[str, float]) -> dict[str, float]:
        return {term: weight * rarity[term] for term, weight in weights.items()}

    # Rarity only orders them. If it chose too, a team's usual kind of goal would match nothing.
    wanted = by_rarity(asked)
    scored = [
        (position, round(_cosine(wanted, by_rarity(each)), 6))
        for position, each in enumerate(candidates)
        if _is_related(asked, each)
    ]
    return sorted(scored, key=lambda each: -each[1])[:top]


def _weights(text: str) -> dict[str, float]:
    terms = tokenizer.telling_terms(text[:LONGEST])
    found = {
        term: LIGHT if term in REQUEST_WORDS or any(map(str.isdigit, term)) else 1.0
        for term in terms
        if not tokenizer.UNSPACED.match(term)
    }
    if not text.isascii():
        pairs = itertools.pairwise(terms)
        found |= {a + b: 1.0 for a, b in pairs if all(map(tokenizer.UNSPACED.match, (a, b)))}
    return found


def _is_related(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    """One shared word is a coincidence, unless it is most of both texts."""
    shared = [one[term] for term in one.keys() & other.keys()]
    if not shared:
        return False
    return _cosine(one, other) >= (0.3 if len(shared) > 1 and max(shared) == 1 else 0.65)


def _cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    result = sum(one[term] * other[term] for term in one.keys() & other.keys())
    return result / (math.hypot(*one.values()) * math.hypot(*other.values()))
