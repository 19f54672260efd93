"""Which addresses WebFetch may reach. Nothing is sent to any of them."""

import pytest

from chordal_schemas.team.web import WebSpec
from chordal_schemas.validation import MistakesError, validated
from chordal_worker_pool.tools.web.downloads import may_reach

PRIVATE = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
    168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1
    ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::
"""


def test_a_private_address_is_refused_in_every_spelling_unless_allowed():
    assert [each for each in PRIVATE.split() if may_reach(each, False)] == []
    assert all(may_reach(each, True) for each in PRIVATE.split())


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_needs_no_leave(address):
    assert may_reach(address, False)


def test_a_list_of_networks_allows_only_those():
    assert may_reach("10.2.3.4", ["::1", "10.2.0.0/16"])
    assert not may_reach("10.3.0.1", ["::1", "10.2.0.0/16"])
    with pytest.raises(MistakesError, match="should be an address or a network"):
        validated(WebSpec, {"allow_private": ["wiki"]})
