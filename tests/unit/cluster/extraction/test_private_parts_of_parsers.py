"""Pins what Chordal uses of Tantivy and `json` beyond their documented interfaces."""

import pytest

from chordal_cluster.extraction.data_files import json_parser
from chordal_cluster.search import search_index
from chordal_cluster.search.passages import Passage
from chordal_schemas.errors import InputError


def test_tantivys_own_file_counts_deleted_passages(tmp_path):
    index = search_index.open_index(tmp_path)
    with search_index.writing(index) as writer:
        search_index.add(writer, "kept", [Passage("one")] * 9, 0)
        search_index.add(writer, "gone", [Passage("two")], 9)
    with search_index.writing(index) as writer:
        writer.delete_documents_by_term("source", "gone")
    assert (index.searcher().num_docs, search_index.size_with_deleted(tmp_path)) == (9, 10)


def test_jsons_scanner_in_python_keeps_the_checks(monkeypatch):
    monkeypatch.setattr(json_parser, "MANY_KEYS", 0)
    assert json_parser.parse_json("a", '{"a": [1.5, {"b": null}]}') == {"a": [1.5, {"b": None}]}
    for text, reason in [('{"a": 1, "a": 2}', "is repeated"), ('{"a": NaN}', "cannot hold")]:
        with pytest.raises(InputError, match=reason):
            json_parser.parse_json("a", text)
