import pytest

from chordal_cluster.extraction import formats


@pytest.fixture
def read():
    """In this process, so that a failure shows its cause."""
    return lambda name, content: formats.read(formats.of(name, content), content)
