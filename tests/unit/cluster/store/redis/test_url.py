import pytest

from chordal_cluster import secrets
from chordal_cluster.settings import Settings
from chordal_cluster.store.redis.url import RedisUrl
from chordal_schemas.errors import InputError


def test_a_sentinel_url_gives_every_part():
    url = RedisUrl.read(
        "rediss+sentinel://me:a%2Fb%40c@one:1,[::1]:2, three/my%20primary/4"
        "?ssl_ca_path=certs&sentinel_password=x%26y"
    )
    assert url.sentinels == (("one", 1), ("::1", 2), ("three", 26379))
    assert (url.name, url.is_tls, url.sentinel_login) == ("my primary", True, {"password": "x&y"})
    assert url.options == {"username": "me", "password": "a/b@c", "db": 4, "ssl_ca_path": "certs"}


@pytest.mark.parametrize(
    "rest",
    [
        ":swordfish@one:1,two:2",
        ":swordfish@one:1,two:2/",
        ":swordfish@one:1,,two:2/name",
        ":swordfish@one:port/name",
        ":swordfish@one:1;two:2/name",
        ":swordfish@one:1/name/database",
        ":sword/swordfish@one:1/name",
        ":sword?swordfish@one:1/name",
        ":sword#swordfish@one:1/name",
        "/name",
    ],
)
def test_a_wrong_sentinel_url_is_refused_with_its_form_and_without_its_password(rest):
    with pytest.raises(InputError, match="host:26379/name") as raised:
        RedisUrl.read(f"redis+sentinel://{rest}")
    assert "swordfish" not in str(raised.value)


def test_neither_password_is_shown():
    url = "redis+sentinel://:first@one:1,two:2/name/0?sentinel_password=second"
    assert secrets.without_password(url) == "redis+sentinel://one:1,two:2/name/0"


@pytest.mark.parametrize(
    ("url", "given", "replicas"),
    [
        ("redis+sentinel://one/name", "", 1),
        ("rediss+sentinel://one/name", "0", 0),
        ("redis://one", "", 0),
        ("redis://one", " 2 ", 2),
        (None, "1", 0),
    ],
)
def test_how_many_replicas_are_awaited(monkeypatch, url, given, replicas):
    monkeypatch.setenv("CHORDAL_REDIS_REPLICAS", given)
    assert Settings.read(url).replicas == replicas


@pytest.mark.parametrize("given", ["-1", "one", "1.5", "1000"])
def test_a_wrong_number_of_replicas_is_refused(monkeypatch, given):
    monkeypatch.setenv("CHORDAL_REDIS_REPLICAS", given)
    with pytest.raises(InputError, match="CHORDAL_REDIS_REPLICAS"):
        Settings.read("redis://one")
