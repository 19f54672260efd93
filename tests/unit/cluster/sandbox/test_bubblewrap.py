import pytest

from chordal_cluster.sandbox import bubblewrap
from chordal_schemas.errors import SetupError


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [
        ("setting up uid map: Permission denied", "apparmor_parser -r"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "apparmor_parser -r"),
        ("No permissions to create new namespace", "In a container"),
    ],
)
def test_a_blocked_sandbox_names_its_remedy(tmp_path, monkeypatch, complaint, remedy):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {complaint}' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=remedy):
        bubblewrap.outer.__wrapped__()
