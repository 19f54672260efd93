import pytest

from harness.files.git import Agents, Clone


# Before a module's cluster is made.
@pytest.fixture(scope="session", autouse=True)
def _sandbox(sandbox):
    return sandbox


@pytest.fixture
def clone(tmp_path):
    made = Clone(tmp_path / "project")
    made.commit("Start", {"app.py": "one\ntwo\nthree\nfour\nfive\n", "README": "Hello.\n"})
    return made


@pytest.fixture
def agents(running, model):
    return Agents(running, model)
