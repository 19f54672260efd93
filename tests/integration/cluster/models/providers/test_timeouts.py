"""How long a model call waits to connect, and for its reply."""

import asyncio
import socket

import pytest
from pydantic_ai.messages import ModelRequest

from chordal_cluster import event_loops
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_schemas.team.spec import ModelSpec


@pytest.fixture
def silent_host():
    """Linux drops the packets of a new connection once a listener's backlog is full."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("name", ["openai-chat:small", "anthropic:claude-opus-5-5"])
def test_a_host_that_drops_packets_fails_before_the_calls_timeout_and_is_not_charged(
    silent_host, name
):
    model = ResolvedModel(ModelSpec(name=name, base_url=silent_host, timeout=3600), "model")
    call = clients.request(model, [ModelRequest.user_text_prompt("Hello")], [])

    with pytest.raises(ModelFailure) as raised:
        event_loops.chordal.run(asyncio.wait_for(call, 60))

    assert (raised.value.kind, raised.value.lost) == ("passing", False)


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ({"max_output_tokens": 1000}, 300),
        ({"max_output_tokens": 64_000}, 3200),
        ({"max_output_tokens": 64_000, "timeout": 30}, 30),
    ],
)
def test_the_default_timeout_suits_the_output_cap(given, seconds):
    model = ResolvedModel(ModelSpec(name="openai:gpt-6.1-sol", **given), "model")

    assert clients.timeout_of(model) == seconds
