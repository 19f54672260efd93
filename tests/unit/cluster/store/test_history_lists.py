"""Lists in the Lua library that must keep up with lists elsewhere."""

import re

from chordal_cluster.store import fields
from chordal_cluster.store.redis import access, scripts

READS = "EXISTS GET HGET HGETALL HKEYS HMGET HSCAN HVALS LLEN LRANGE SCARD SISMEMBER SMEMBERS "
READS += "SSCAN XRANGE ZCARD ZCOUNT ZRANGE ZSCAN ZSCORE"


def between(text, start, end):
    return text.partition(start)[2].partition(end)[0]


def library(name):
    return (scripts.FOLDER / "lib" / f"{name}.lua").read_text()


def test_a_stub_has_every_field_that_a_list_of_jobs_shows():
    listed = set(re.findall(r"\w+", between(fields.as_lua(), "JOB_LISTED = ", "}")))
    numbered = set(re.findall(r"\w+", between(library("archive"), "STUB_FIELDS = ", "}")))
    assert listed - numbered == {"goal", "state"}


def test_a_backup_knows_every_command_that_changes_a_key():
    writes = set(re.findall(r"[A-Z]+", between(library("prelude"), "local WRITES = ", "local")))
    on_keys = {name for names in access._ON_A_KEY.values() for name in names.split()}
    assert writes == on_keys - set(READS.split())
