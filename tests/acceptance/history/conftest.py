import pytest

from harness.providers.s3 import S3Server
from harness.teams.history import Shop


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.close()


@pytest.fixture
def shop(cluster, monkeypatch):
    return Shop(cluster, monkeypatch)


@pytest.fixture
def s3_shop(cluster, monkeypatch, s3):
    return Shop(cluster, monkeypatch, s3)


@pytest.fixture(params=["shop", "s3_shop"])
def any_shop(request):
    return request.getfixturevalue(request.param)
