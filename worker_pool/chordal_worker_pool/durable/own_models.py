"""The model that a framework's agent brings: its price and limits, and its client's errors."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.providers import infer_provider_class

from chordal_cluster.models import catalog
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients, provider_errors
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.models.providers.stream_assembly import OnProgress
from chordal_cluster.secrets import without_password
from chordal_schemas.team.spec import ModelSpec
from chordal_worker_pool.durable.messages import ModelStep, OwnModel, Uncounted
from chordal_worker_pool.durable.open_step import OpenStep, WasCancelled
from chordal_worker_pool.worker import Attempt

PROVIDERS_OWN = ("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com")


def resolved(attempt: Attempt, step: ModelStep) -> tuple[ResolvedModel, bool]:
    """The model for a step, and whether the code's own client calls it."""
    team, worker, model = attempt.team, attempt.worker, step.model
    is_fixed = worker.name in team.fixed_models
    if isinstance(model, str) and not is_fixed:
        if model != catalog.SMALL and (problem := catalog.name_problem(model, team.models)):
            raise ModelFailure("setting", f"A step uses {problem}")
        name = catalog.anchored(model, team.folder)
        return catalog.choose(team.models, name, "named by a step", attempt.default_model), False
    is_replaced = is_fixed or worker.spec.model
    if isinstance(model, OwnModel) and not (
        is_replaced or (model.is_default and attempt.default_model)
    ):
        if model.uncountable and attempt.limits.has_budget:
            raise ModelFailure("setting", Uncounted(model.uncountable).refusal)
        chosen, is_own = _listed(team.models, model) or _unlisted(model, worker.name), True
    else:
        chosen, is_own = attempt.model, False
    if cap := step.settings.get("max_tokens"):
        chosen = chosen.with_output_at_most(cap) if chosen.has_own_cap else _capped(chosen, cap)
    if is_own and (tier := step.settings.get("service_tier")):
        settings = chosen.spec.settings | {"service_tier": tier}
        chosen = replace(chosen, spec=chosen.spec.model_copy(update={"settings": settings}))
    return chosen, is_own


def _capped(model: ResolvedModel, tokens: int) -> ResolvedModel:
    return replace(model.with_output_cap(tokens), cap_is_chosen=False)


def _listed(models: Mapping[str, ModelSpec], own: OwnModel) -> ResolvedModel | None:
    """The entry of `models` with its name. One that also has its server goes first."""
    entries = (catalog.choose(models, alias, "", None) for alias in models)
    named = [each for each in entries if own.name in (each.given_name, each.spec.name)]
    at = {
        urlsplit(each.spec.base_url or "").netloc.rpartition("@")[2]: each for each in named[::-1]
    }
    return at.get(urlsplit(own.base_url or "").netloc.rpartition("@")[2]) or at.get("")


def _unlisted(own: OwnModel, worker: str) -> ResolvedModel:
    url = own.base_url if urlsplit(own.base_url or "").hostname not in PROVIDERS_OWN else None
    # With a server, a provider that Chordal does not know would be taken for part of the name.
    name = (
        f"{own.provider}:{own.name}" if not url or catalog.is_provider(own.provider) else own.name
    )
    spec = ModelSpec.model_construct({"name"}, name=name, base_url=url and without_password(url))
    return ResolvedModel(spec, f'in the agent of "{worker}"')


@functools.cache
def _profile(provider: str, name: str) -> Mapping[str, Any]:
    with contextlib.suppress(ValueError, ImportError):
        return infer_provider_class(provider).model_profile(name) or {}
    return {}


def profile(model: ResolvedModel) -> Mapping[str, Any]:
    return _profile(model.provider, model.model_name)


async def request(
    opened: OpenStep,
    model: ResolvedModel,
    messages: list[ModelMessage] | None,
    cap: int | None,
    on_progress: OnProgress | None,
) -> tuple[ModelResponse, Any]:
    """The reply, in Pydantic AI's form and in its framework's."""
    pieces: list[str] = []

    def on_text(text: str) -> None:
        pieces.append(text)
        if on_progress:
            on_progress(lambda: ModelResponse([TextPart("".join(pieces))]))

    opened.on_text, timeout = on_text, clients.timeout_of(model)
    order = {"max_output_tokens": cap, "stream": bool(on_progress), "timeout": timeout}
    try:
        done = await opened.perform(messages=messages, **order)
    except WasCancelled:
        raise ModelFailure("cancelled", "The call was cancelled.", lost=True) from None
    said = done.value or {}
    opened.client_error = said.get("error")
    if done.response:
        return done.response, said.get("native")
    if said.get("status"):
        error: Exception = exceptions.ModelHTTPError(
            said["status"], model.given_name, said["body"], headers=said["headers"]
        )
        raise provider_errors.classify(error, model)
    if said.get("is_refused"):
        raise ModelFailure(
            "refused", f"The reply of {model.label} was refused: {done.text}", lost=True
        )
    if not said.get("was_tried"):
        raise provider_errors.never_sent(Exception(done.text), model)
    what = "gave no usable reply" if said["has_arrived"] else "cannot be reached"
    raise ModelFailure("passing", f"{model.label} {what}. {done.text}", lost=said["has_arrived"])
