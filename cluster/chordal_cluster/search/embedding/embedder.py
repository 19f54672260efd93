"""Turns texts into unit vectors, with the model that `search.embeddings` names."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from chordal_cluster import event_loops
from chordal_cluster.models import catalog
from chordal_cluster.models.providers import provider_errors
from chordal_cluster.search.embedding import minilm
from chordal_cluster.search.embedding.calls import EmbeddingCall, Payer
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import InputError, SetupError

Vectors = NDArray[np.float32]
Kind = Literal["query", "document"]
BATCH = 64
PARALLEL = 4
QUERY_SECONDS = 15
TRIES = {"query": 2, "document": 6}
LONGEST_PAUSE = {"query": 2, "document": 60}
TOKENS_PER_TEXT = 16
"""The most that a model adds to a text, as markers or as a prefix that names its task."""


def model_of(team: Team) -> catalog.ResolvedModel:
    """For a team that names one."""
    named, setting = team.spec.search.embeddings or "", f"search.embeddings in {team.path.name}"
    if problem := catalog.name_problem(named, team.models):
        problem = problem.replace(catalog.DEFAULTS[0], "openai:text-embedding-3-small")
        raise InputError(f"{setting} names {problem}")
    resolved = catalog.choose(team.models, named, setting, None)
    if resolved.is_local and resolved.spec.name != catalog.LOCAL:
        raise InputError(
            f'{setting} names "{resolved.spec.name}", but `local` takes no model here: it is '
            f"{minilm.NAME}. Serve any other, and give its base_url under `models`."
        )
    # It writes nothing, and is sent no settings.
    spec = resolved.spec.model_copy(update={"max_output_tokens": 0, "settings": {}})
    return catalog.ResolvedModel(spec, resolved.setting)


@dataclass(frozen=True)
class Embedder:
    resolved: catalog.ResolvedModel
    payer: Payer

    @classmethod
    def of(cls, team: Team, payer: Payer) -> "Embedder | None":
        return cls(model_of(team), payer) if team.spec.search.embeddings else None

    def stamp(self, dimensions: int) -> str:
        """Vectors can be compared only if their stamps are equal."""
        name = f"local {minilm.NAME}" if self.resolved.is_local else self.resolved.model_name
        return f"{name} ({dimensions} dimensions)"

    async def dimensions(self) -> int:
        if self.resolved.is_local:
            return minilm.DIMENSIONS
        return int((await self.embed(["Chordal"], "query")).shape[1])

    async def embed(self, texts: Sequence[str], kind: Kind) -> Vectors:
        is_local = self.resolved.is_local
        rows = await (minilm.embed(texts) if is_local else self._from_provider(texts, kind))
        try:
            vectors = np.asarray(rows, dtype=np.float32)
        except (TypeError, ValueError):
            raise self.misbehaved() from None
        is_matrix = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size
        if not (is_matrix and np.isfinite(vectors).all()):
            raise self.misbehaved()
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)

    def misbehaved(self) -> SetupError:
        return SetupError(
            f"{self.resolved.spec.name} ({self.resolved.setting}) did not return one vector of the "
            "same size for each text. Check that it is an embedding model."
        )

    async def _from_provider(self, texts: Sequence[str], kind: Kind) -> list[Sequence[float]]:
        model = await self._model()
        slots = asyncio.Semaphore(min(self.resolved.spec.max_concurrent or PARALLEL, PARALLEL))

        async def batch(start: int) -> Any:
            async with slots:
                return await self._request(model, texts[start : start + BATCH], kind)

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(batch(i)) for i in range(0, len(texts), BATCH)]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [row for task in tasks for row in task.result()]

    async def _request(self, model: Any, texts: Sequence[str], kind: Kind) -> Any:
        timeout = self.resolved.spec.timeout
        seconds = min(timeout, QUERY_SECONDS) if kind == "query" else timeout

        async def send() -> Any:
            try:
                async with asyncio.timeout(seconds):
                    return await model.embed(list(texts), input_type=kind)
            except Exception as error:
                raise provider_errors.classify(error, self.resolved) from error

        call = EmbeddingCall(
            self.resolved,
            # The caller may be on a loop of its own, and a client cannot be shared between loops.
            lambda: asyncio.wrap_future(event_loops.chordal.start(send())),
            most_tokens=sum(len(text.encode()) + TOKENS_PER_TEXT for text in texts),
            tries=TRIES[kind],
            longest_pause=LONGEST_PAUSE[kind],
        )
        try:
            return (await self.payer.answer(call)).embeddings
        except provider_errors.ModelFailure as failure:
            raise SetupError(f"Cannot embed text. {failure.text}") from None

    async def _model(self) -> Any:
        resolved = self.resolved
        if missing := resolved.missing_key():
            raise SetupError(missing)
        provider = "openai" if resolved.provider.startswith("openai-") else resolved.provider
        try:
            return await event_loops.in_thread(
                lambda: _client(provider, resolved.model_name, resolved.spec.base_url, resolved.key)
            )
        except Exception as error:
            raise SetupError(
                f"{resolved.spec.name} ({resolved.setting}) cannot be used for embeddings: {error}"
            ) from error


@functools.cache
def _client(provider: str, name: str, base_url: str | None, key: str | None) -> Any:
    from pydantic_ai.embeddings import infer_embedding_model

    from chordal_cluster.models.providers import clients

    made = clients.provider(provider, base_url, key)
    return infer_embedding_model(f"{provider}:{name}", provider_factory=lambda _: made)
