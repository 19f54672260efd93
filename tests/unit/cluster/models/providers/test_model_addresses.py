"""Which format and address a model's name and URL stand for."""

import pytest

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import azure
from chordal_schemas.team.spec import ModelSpec

RESOURCE = "https://r.openai.azure.com"


@pytest.mark.parametrize(
    ("name", "is_ollamas"),
    [
        ("mistral:v0.3", True),
        ("mistral:text", True),
        ("mistral:7b-instruct-q4_0", True),
        ("mistral:mine", True),
        ("mistral:mistral-large-latest", False),
        ("mistral:codestral-2508", False),
    ],
)
def test_ollamas_mistral_is_not_taken_for_the_provider(name, is_ollamas):
    resolved = ResolvedModel(ModelSpec(name=name, base_url="http://localhost/v1"), "a test")
    assert (resolved.provider == "openai-chat", resolved.given_name == name) == (is_ollamas,) * 2


@pytest.mark.parametrize(
    ("version", "responses", "is_kept"),
    [("2024-10-21", False, True), ("2024-10-21", True, False), ("2025-03-01-preview", True, True)],
)
def test_a_version_from_before_the_responses_api_is_not_sent_to_it(
    monkeypatch, version, responses, is_kept
):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", RESOURCE)
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    expected = (RESOURCE, version) if is_kept else (f"{RESOURCE}/openai/v1", None)
    assert azure.address(None, responses)[:2] == expected
