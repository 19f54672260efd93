import platform
import sys

import pytest

from chordal_cluster.models.local import llama_build
from chordal_cluster.programs import install
from harness.skips import NOT_THIS_PLATFORM


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason=f"{NOT_THIS_PLATFORM}: it compiles only on Linux for x86-64",
)
def test_a_failed_compile_names_its_log_and_leaves_the_slow_build(tmp_path, monkeypatch, capsys):
    def tools_that_fail(program, packages, prefix):
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin/pip").symlink_to("/bin/false")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "from_conda_forge", tools_that_fail)
    assert llama_build.program() == str(tmp_path / "chordal/llama-server/bin/llama-server")
    said = capsys.readouterr().err
    assert "pip failed. See" in said and "ten times slower" in said
