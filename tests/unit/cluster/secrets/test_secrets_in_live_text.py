"""No start of a key is shown while a text is being written."""

import json
from urllib.parse import quote

import pytest

from chordal_cluster import secrets
from chordal_cluster.secrets import known_secrets


@pytest.mark.parametrize("key", ["Zq81kd02nfL9", "sk-Zq81/kd02+nfL9", "+Zq81/kd02nfL9"])
@pytest.mark.parametrize("spell", [str, lambda key: quote(key, safe=""), json.dumps])
def test_the_text_stops_before_a_key_wherever_it_is_cut(monkeypatch, key, spell):
    monkeypatch.setattr(known_secrets, "_known", {})
    known_secrets._remember([key])
    text = f"It is {spell(key)} today."
    for end in range(len(text) + 1):
        shown = secrets.without_start_of_secret(secrets.hide(text[:end]))
        assert secrets.hide(text).startswith(shown), text[:end]
    assert shown.endswith(" today.")
