import pytest

from chordal_cluster.workspace.tools import file_types
from chordal_schemas.errors import InputError

FILES = ["src/App.cs", "a/Dockerfile.dev", "Makefile", "x.tsx", "y.ts", "z.h", "cs/notes.txt"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("csharp", ["src/App.cs"]),
        ("docker", ["a/Dockerfile.dev"]),
        ("make", ["Makefile"]),
        ("typescript", ["x.tsx", "y.ts"]),
        ("all", FILES),
        ("c", ["z.h"]),
        ("kotlin", []),
    ],
)
def test_a_type_finds_the_files_that_ripgrep_would(name, found):
    assert file_types.of_type(FILES, name) == found


@pytest.mark.parametrize(
    ("name", "offered"), [("cshrap", "csharp"), ("bash", "sh"), ("yml", "yaml"), ("tsx", "ts")]
)
def test_an_unknown_type_is_an_error_that_offers_the_nearest(name, offered):
    with pytest.raises(InputError, match=rf'no file type "{name}".*"{offered}"'):
        file_types.of_type(FILES, name)


def test_all_leaves_out_files_of_no_type():
    assert file_types.of_type(["j.sh", "notes.unheard-of"], "all") == ["j.sh"]
