import json
from pathlib import Path

import pytest

from migration import stored_jobs


@pytest.fixture
def load(cluster):
    """Fills the cluster's Redis with a recorded fixture, and returns all that was recorded."""

    def load(name, redis=cluster.redis.client):
        fixture = json.loads(Path(__file__).with_name(f"format-{name}.json").read_text())
        stored_jobs.load(redis, fixture["keys"])
        return fixture

    return load
