"""Azure's addresses. It calls a model by the name of a deployment, which its owner chose."""

import os
import re
from typing import Any, NamedTuple

import httpx2
from pydantic_ai.models import Model, infer_model

FIRST_WITH_RESPONSES = "2025-03-01"


class Address(NamedTuple):
    endpoint: str
    version: str | None
    deployment: str | None


def address(base_url: str | None, responses: bool) -> Address | None:
    """From a resource's endpoint, or from the longer URL that the portal shows for a deployment."""
    if not (base_url := base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")):
        return None
    url = httpx2.URL(base_url)
    endpoint = str(url.copy_with(query=None)).rstrip("/")
    if v1 := re.fullmatch(r"(.*/v1)(/responses|/chat/completions)?", endpoint):
        return Address(v1[1], None, None)
    if url.host.endswith(".models.ai.azure.com"):  # It serves one model, and has no versions.
        return Address(endpoint, None, None)
    resource = re.split(r"/openai(?:/|$)", endpoint)[0]
    named = re.search(r"/openai/deployments/([^/]+)", endpoint)
    version = url.params.get("api-version") or os.environ.get("OPENAI_API_VERSION")
    if responses and version and version < FIRST_WITH_RESPONSES:
        version = None
    return Address(resource if version else f"{resource}/openai/v1", version, named and named[1])


def model(provider: Any, name: str, responses: bool, at: Address | None, given: str) -> Model:
    """With the profile of the model `name`. `given` is the deployment, unless `at` has one."""
    kind = "azure-responses" if responses else "azure"
    known: Any = infer_model(f"{kind}:{name}", lambda _: provider)
    deployment = (at and at.deployment) or given
    if at and at.version and not responses:  # This API reads the deployment from the path.
        provider.client.base_url = f"{at.endpoint}/openai/deployments/{deployment}"
    elif deployment != name:
        known = type(known)(deployment, provider=provider, profile=known.profile)
    assert isinstance(known, Model)
    return known
