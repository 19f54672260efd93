"""Ranks the passages of several indexes as one collection, by keyword and by meaning."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np
from tantivy import Occur, Query

from chordal_cluster.search import tokenizer
from chordal_cluster.search.embedding.embedder import Vectors
from chordal_cluster.search.search_index import SCHEMA, SearchIndex
from chordal_schemas.search import Hit

CANDIDATES = 100
MOST_TERMS = 48
TERM_POSTINGS = 200_000
PAIR_POSTINGS = 20_000
TITLE_WEIGHT = 0.5
NEIGHBOURS_WEIGHT = 0.25
MEANING_WEIGHT = 0.5
UNRELATED = 0.2
"""Below this cosine, a passage that shares no word with the query is no hit."""
LEADERS = 3
RARE = math.log(100)
"""The IDF of a word that one passage in a hundred holds."""

T = TypeVar("T")
Scores = dict[tuple[SearchIndex, int], float]


def rank(indexes: Sequence[SearchIndex], query: str, vector: Vectors | None, top: int) -> list[Hit]:
    depth = max(CANDIDATES, top * 2)
    scores = _by_keyword(indexes, query, depth)
    if vector is not None:
        scores = _fused(scores, indexes, vector, depth)
    hits: dict[tuple[str, str], Hit] = {}
    for (index, row), score in sorted(scores.items(), key=lambda each: (-each[1], each[0][1])):
        # A workspace often holds copies of indexed files.
        if hit := index.hit(row, score):
            hits.setdefault((hit.heading, hit.text), hit)
        if len(hits) == depth:
            break
    return _with_references(list(hits.values()), indexes)[:top]


def _with_references(hits: list[Hit], indexes: Sequence[SearchIndex]) -> list[Hit]:
    """A document that a leading hit names, as in "see the Escalation Policy", rises halfway to it.

    The rest of an answer is often there, in other words than the query's.
    """
    leaders = [(hit, f" {' '.join(tokenizer.terms(hit.text))} ") for hit in hits[:LEADERS]]
    seen = set()
    lifted = []
    for position, hit in enumerate(hits):
        if hit.source not in seen and (name := _name(hit, indexes)):
            naming = (leader for leader, text in leaders[:position] if f" {name} " in text)
            if leader := next(naming, None):
                hit = hit.model_copy(update={"score": round((hit.score + leader.score) / 2, 4)})
        seen.add(hit.source)
        lifted.append(hit)
    return sorted(lifted, key=lambda hit: -hit.score)


def _name(hit: Hit, indexes: Sequence[SearchIndex]) -> str | None:
    """The terms of its document's title, unless a text might hold them by chance."""
    title = hit.heading.partition(" > ")[0].partition(" (")[0] or PurePosixPath(hit.source).stem
    telling = [term for term in tokenizer.telling_terms(title) if term.isalpha()]
    if len(telling) == 1 and _idf(indexes, "body", telling[0]) < RARE:
        return None
    return " ".join(tokenizer.terms(title)) if telling else None


def _by_keyword(indexes: Sequence[SearchIndex], query: str, depth: int) -> Scores:
    """BM25 on words, titles and neighbouring words, as a share of the best score."""
    clauses = _clauses(indexes, query)
    scores: Scores = {}
    for index in indexes:
        queries = [(Occur.Should, each) for each in _queries(index, indexes, clauses)]
        found = index.best(Query.boolean_query(queries), depth)
        scores |= {(index, row): score for row, score in found.items()}
    best = max(scores.values(), default=0) or 1
    return {place: score / best for place, score in scores.items()}


def _clauses(indexes: Sequence[SearchIndex], query: str) -> dict[tuple[str, ...], float]:
    """The weight of each field and its term, or pair of terms."""
    every = tokenizer.terms(query)
    telling = tokenizer.telling_terms(query) or every
    counts = {term: _count(indexes, "body", term) for term in dict.fromkeys(telling)}
    chosen = _rarest(counts, TERM_POSTINGS) or _rarest(counts, math.inf)[:1]
    pairs = {
        pair: min(counts[term] for term in pair)
        for pair in itertools.pairwise(every)
        if all(term in chosen for term in pair)
    }
    clauses: dict[tuple[str, ...], float] = {}
    for term in chosen:
        clauses |= {("body", term): 1, ("title", term): TITLE_WEIGHT}
    for pair in _rarest(pairs, PAIR_POSTINGS):
        clauses["body", *pair] = 1 if tokenizer.UNSPACED.match(pair[0]) else NEIGHBOURS_WEIGHT
    return clauses


def _rarest(counts: dict[T, int], postings: float) -> list[T]:
    """Those that fit the allowance. The commonest cost the most time, and tell the least."""
    ordered = sorted(filter(counts.get, counts), key=counts.__getitem__)[:MOST_TERMS]
    totals = itertools.accumulate(counts[each] for each in ordered)
    return [each for each, total in zip(ordered, totals, strict=True) if total <= postings]


def _queries(
    index: SearchIndex, indexes: Sequence[SearchIndex], clauses: dict[tuple[str, ...], float]
) -> Iterator[Query]:
    for (field, *terms), weight in clauses.items():
        # Tantivy weighs a term by its rarity in one index, and in a small one nothing is rare.
        overall = sum(_idf(indexes, "body", term) for term in terms)
        own = sum(_idf([index], field, term) for term in terms)
        query = (
            Query.phrase_query(SCHEMA, field, [*terms])
            if len(terms) > 1
            else Query.term_query(SCHEMA, field, terms[0], "freq")
        )
        yield Query.boost_query(query, weight * overall / own)


def _count(indexes: Sequence[SearchIndex], field: str, term: str) -> int:
    return sum(index.searcher.doc_freq(field, term) for index in indexes)


def _idf(indexes: Sequence[SearchIndex], field: str, term: str) -> float:
    count, size = _count(indexes, field, term), sum(index.size for index in indexes)
    return math.log(1 + (max(size - count, 0) + 0.5) / (count + 0.5))


def _fused(
    by_keyword: Scores, indexes: Sequence[SearchIndex], vector: Vectors, depth: int
) -> Scores:
    """A weighted mean. Unlike a fusion of ranks, it keeps how far ahead a clear winner is."""
    # Not `@`: BLAS threads spin while they wait, which is slower on a machine that is busy.
    cosines = {s: np.einsum("ij,j->i", s.vectors, vector) for s in indexes if s.vectors is not None}
    nearest: Scores = {}
    for index, each in cosines.items():
        rows = np.argpartition(-each, min(depth, len(each) - 1))[:depth]
        nearest |= {(index, int(row)): float(each[row]) for row in rows}
    leaders = sorted(nearest.values(), reverse=True)[:depth]
    if not leaders:
        return by_keyword
    best = max(leaders[0], UNRELATED)
    floor = leaders[-1] if len(leaders) == depth and leaders[-1] < best else 0
    fused: Scores = {}
    for place in [*by_keyword, *(place for place in nearest if nearest[place] >= UNRELATED)]:
        (index, row), keyword = place, by_keyword.get(place, 0)
        if index in cosines:
            meaning = max(0, (float(cosines[index][row]) - floor) / (best - floor))
            fused[place] = MEANING_WEIGHT * meaning + (1 - MEANING_WEIGHT) * keyword
        else:
            fused[place] = keyword
    return fused
