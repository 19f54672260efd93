import compileall
import contextlib
import gc
import os
import shutil
import sys

import pytest

import chordal
from chordal_cluster.programs import install
from chordal_cluster.sandbox import bubblewrap
from chordal_schemas.errors import StateError
from harness import skips
from harness.cluster import Cluster
from harness.model import Model
from harness.network import Network, NoNamespaces
from harness.paths import ROOT
from harness.processes import clean_environment
from harness.server import Server


def pytest_addoption(parser):
    parser.addoption("--fail-skipped", action="store_true", help=skips.__doc__)


def pytest_configure(config):
    if config.getoption("--fail-skipped"):
        config.pluginmanager.register(skips)
    gc.set_threshold(100_000)  # Collecting tests makes many objects, and little garbage.
    clean = clean_environment()
    os.environ.clear()
    os.environ.update(clean)
    # Many images turn the bytecode cache off, and each process would then compile Chordal anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    if not hasattr(config, "workerinput"):
        for folder in ("chordal", "cluster", "schemas", "supervisor", "worker_pool"):
            compileall.compile_dir(ROOT / folder, quiet=2)


def pytest_collection_modifyitems(items):
    """Long files start early, and unit tests fill the end. Those that mostly wait are spread."""
    order = {"test_chaos.py": -3, "test_blocking_code.py": -2, "examples": -1}
    order |= {"integration": 1, "unit": 2}

    def place(item):
        folder = item.nodeid.removeprefix("tests/").partition("/")[0]
        return order.get(item.path.name, order.get(folder, 0))

    items.sort(key=place)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def model_server():
    server = Model()
    yield server
    server.close()


@pytest.fixture
def model(model_server):
    model_server.reset()
    yield model_server
    model_server.reset()


@pytest.fixture
def cluster(tmp_path, model):
    """A Redis and an empty team folder. The test writes the team and starts the processes."""
    made = Cluster(tmp_path, model)
    yield made
    print(made.logs())
    made.close()


@pytest.fixture(scope="module")
def module_cluster(request, tmp_path_factory, model_server):
    made = Cluster(tmp_path_factory.mktemp("cluster"), model_server)
    made.environment |= getattr(request.module, "VARIABLES", {})
    for name, text in getattr(request.module, "FILES", {}).items():
        made.write(name, text)
    made.team(request.module.TEAM, getattr(request.module, "CODE", ""))
    slots = getattr(request.module, "SLOTS", [32])
    made.ready(made.spawn("supervisor"), *(made.spawn("worker", "--concurrency", n) for n in slots))
    yield made
    made.close()


@pytest.fixture
def running(module_cluster, model):
    """A cluster that the tests of a module share, running the module's TEAM and CODE.

    The module may also name further FILES, VARIABLES, and the SLOTS of each worker process.
    """
    module_cluster.reset()
    yield module_cluster
    print(module_cluster.logs())
    for job in module_cluster.client.jobs():
        if not job.ended:
            with contextlib.suppress(StateError):  # It may have ended since.
                module_cluster.client.cancel(job.id)


@pytest.fixture(scope="module")
def module_server(module_cluster):
    return Server(module_cluster)


@pytest.fixture
def server(module_server, running):
    """`chordal serve`, on the module's cluster."""
    before = len(module_server.process.log)
    yield module_server
    logged = module_server.process.log[before:]
    assert "Traceback" not in logged, logged[-1500:]


@pytest.fixture(scope="session")
def sandbox():
    """Puts bubblewrap on PATH, for clusters made after it."""
    if sys.platform != "linux":
        pytest.skip(f"{skips.NOT_THIS_PLATFORM}: bubblewrap needs Linux")
    if not shutil.which("bwrap"):
        os.environ["PATH"] += os.pathsep + os.path.dirname(install.fetch("bwrap", "bubblewrap"))
    try:
        bubblewrap.outer()
    except chordal.SetupError as error:
        pytest.skip(str(error))


@pytest.fixture
def hosts():
    """Makes a Network of the hosts named."""
    with contextlib.ExitStack() as stack:

        def make(names):
            try:
                return stack.enter_context(Network(names))
            except NoNamespaces as error:
                pytest.skip(str(error))

        yield make


@pytest.fixture
def public_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(skips.NO_PUBLIC_DATA)
    return folder
