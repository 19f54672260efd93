import pytest

from chordal_cluster.extraction import plain_text

WESTERN = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", WESTERN)
@pytest.mark.parametrize(
    "text", ["name: café\n", "“Five” costs €5.", "a,b\n" * 60_000 + "Größe"], ids=len
)
def test_a_text_reads_the_same_however_it_was_saved(text, encoding):
    assert plain_text.decode(text.encode(encoding)) == text


def test_a_coloured_log_is_text_and_a_picture_is_not():
    assert plain_text.decode("\x1b[31mrød\x1b[0m".encode()) == "\x1b[31mrød\x1b[0m"
    assert plain_text.decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") is None
