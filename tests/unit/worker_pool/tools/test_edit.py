import asyncio
from types import SimpleNamespace

import pytest

from chordal_schemas.errors import InputError
from chordal_worker_pool.tools import read_write_edit

TEXT = 'name = "X1"\n# Le café coûte 5 €, déjà payé.\n'
STRAY = TEXT.encode() + b"\xff\n"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    file = tmp_path / "f"
    monkeypatch.setattr(read_write_edit.paths, "inside", lambda *_, **__: file)
    monkeypatch.setattr(read_write_edit.paths, "copy_of", lambda _: SimpleNamespace(wanted=set()))

    def run(content, old, new):
        file.write_bytes(content)
        asyncio.run(read_write_edit.edit(None, "f", old, new))
        return file.read_bytes()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_an_edit_keeps_the_files_encoding(edit, encoding):
    assert edit(TEXT.encode(encoding), "café", "thé") == TEXT.replace("café", "thé").encode(
        encoding
    )


def test_a_stray_byte_stays_and_never_changes_how_the_edit_is_written(edit):
    assert edit(STRAY, "café", "thé") == STRAY.replace("café".encode(), "thé".encode())
    assert edit(STRAY, "X1", "Y2") == STRAY.replace(b"X1", b"Y2")
    with pytest.raises(InputError, match="not valid UTF-8"):
        edit(STRAY, "X1", "é")
