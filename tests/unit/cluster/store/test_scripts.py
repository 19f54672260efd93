import re

import pytest

from chordal_cluster.store.redis import scripts

SCRIPTS = sorted(each for each in scripts.FOLDER.glob("*/*.lua") if each.parent.name != "lib")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda each: f"{each.parent.name}/{each.stem}")
def test_a_script_opens_with_what_it_does_and_the_keys_that_it_touches(script):
    header, code = re.fullmatch(r"((?:--.*\n)+)((?s:.*))", script.read_text()).groups()
    purpose, keys = header.split("-- Keys: ")
    assert purpose
    assert set(re.findall(r"\bkey\.(\w+)", code)) <= set(re.findall(r"\w+", keys))
