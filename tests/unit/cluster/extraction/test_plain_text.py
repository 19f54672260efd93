# ruff: noqa: RUF001
import pytest

from chordal_cluster.extraction import plain_text, reader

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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Imię;Miasto;Kwota\nŁukasz;Łódź;12,50\nMałgorzata;Gdańsk;3\n", "cp1250"),
        (
            "Ad;Şehir;Açıklama\nAyşe Yılmaz;İstanbul;ödeme alındı\nÇağrı;Muğla;iade yapıldı\n",
            "cp1254",
        ),
        ("Όνομα;Πόλη\nΓιώργος;Αθήνα\n", "cp1253"),
        ("Date,Description,Amount\n01/03/2026,Council tax,£120.50\n", "cp1252"),
    ],
)
def test_a_csv_file_in_a_countrys_code_page_is_read_and_the_guess_is_named(text, encoding):
    reading = reader.read("a.csv", text.encode(encoding))
    assert reading.text == text
    assert f"was read as Windows-{encoding[2:]}" in reading.warnings[0]
    assert reader.read("a.csv", text.encode()).warnings == []
