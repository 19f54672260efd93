import re

import pytest

from chordal_cluster.store.redis import scripts
from harness.paths import ROOT


@pytest.mark.parametrize("name", scripts.names())
def test_a_script_opens_with_what_it_does_and_the_keys_that_it_touches(name):
    header, code = re.fullmatch(r"((?:--.*\n)+)((?s:.*))", scripts.named(name).text).groups()
    purpose, keys = header.split("-- Keys: ")
    assert purpose
    assert set(re.findall(r"\bkey\.(\w+)", code)) <= set(re.findall(r"\w+", keys))


@pytest.mark.parametrize("name", scripts.names())
def test_a_script_has_every_library_function_that_it_calls(name):
    library = "".join(each.read_text() for each in scripts.FOLDER.glob("lib/*.lua"))
    definition = r"(?m)^(?:(?:local )?function |(?=key\.\w+ = ))([\w.]+)"
    source = scripts.named(name).source
    left_out = set(re.findall(definition, library)) - set(re.findall(definition, source))
    assert left_out
    assert not left_out & set(re.findall(r"([\w.]+)\(", scripts.only_code(source)))


@pytest.mark.parametrize(
    "text", ["'a -- b'", '"it\'s -- b"', r"'a \' -- b'", "[[a -- b\n]]", "[=[ ]] -- b ]=]"]
)
def test_a_string_that_holds_dashes_reaches_redis_whole_and_hides_no_call(text):
    line = f"return {text} .. lane_of(arg.job)"
    source = scripts.Script(line).source
    assert line in source
    assert "function lane_of" in source


@pytest.mark.parametrize("text", ["-- it's lane_of(job)", "--[[\nlane_of(job) ]]", "'lane_of'"])
def test_a_name_in_a_comment_or_a_string_is_no_call(text):
    assert scripts.only_code(f"a {text}\nb").split() == ["a", "b"]


def test_a_misspelled_flag_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        assert scripts.Script("-- Flags: read-only.\n").source


@pytest.mark.parametrize("name", scripts.names())
def test_a_script_is_run_by_the_python_beside_it(name):
    beside = (scripts.FOLDER / name).parent.glob("*.py")
    assert any(f'"{name}"' in each.read_text() for each in beside)


def test_no_code_outside_the_store_names_a_script_or_runs_one():
    runs = r"\bconnection(?:\(\))?\)?\.(?:run|run_raw|scan)\(|\blease\.(?:write|end)\("
    pattern = re.compile("|".join([runs, *(f'"{name}"' for name in scripts.names())]))
    packages = "chordal", "cluster", "schemas", "supervisor", "worker_pool"
    files = [each for package in packages for each in (ROOT / package).rglob("*.py")]
    found = {each: pattern.findall(each.read_text()) for each in files}
    assert found[scripts.FOLDER / "jobs" / "__init__.py"]
    assert not {each: it for each, it in found.items() if it and scripts.FOLDER not in each.parents}
