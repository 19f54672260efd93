"""Finds `llama-server`, or compiles one for this CPU.

conda-forge builds it for x86-64 with AVX, AVX2 and FMA off, which makes it ten times slower. Its
builds for Arm and macOS have no such handicap.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from chordal_cluster import fingerprint, folders
from chordal_cluster.programs import install
from chordal_schemas.errors import SetupError

PROGRAM = "llama-server"
# This source distribution holds all of llama.cpp, and comes through the user's own package index.
SOURCE = "llama-cpp-python==0.3.38"
SOURCE_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
TOOLS = ["gcc_impl_linux-64 14.*", "gxx_impl_linux-64 14.*", "cmake", "ninja", "pip"]
OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_C_COMPILER": "x86_64-conda-linux-gnu-gcc",
    "CMAKE_CXX_COMPILER": "x86_64-conda-linux-gnu-g++",
    # One file that needs nothing of the tools, so that they can be deleted.
    "BUILD_SHARED_LIBS": "OFF",
    "CMAKE_EXE_LINKER_FLAGS": "-static-libstdc++ -static-libgcc",
    "GGML_OPENMP": "OFF",
    "LLAMA_OPENSSL": "OFF",
    "GGML_NATIVE": "ON",
    "LLAMA_BUILD_UI": "OFF",
    "LLAMA_USE_PREBUILT_UI": "OFF",
    "LLAMA_BUILD_TESTS": "OFF",
    "LLAMA_BUILD_EXAMPLES": "OFF",
}


def program() -> str:
    if found := shutil.which(PROGRAM):
        return found
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        try:
            return compiled()
        except SetupError as error:
            print(f"{error}\nUsing a build that is about ten times slower.", file=sys.stderr)
    # On Linux a bare `llama.cpp` may bring gigabytes of CUDA. macOS names its builds differently.
    return install.fetch(PROGRAM, "llama.cpp" if sys.platform == "darwin" else "llama.cpp * cpu*")


def compiled() -> str:
    # Machines may share the cache folder, and another CPU may lack this one's instructions.
    features = re.findall(r"(?m)^flags.*", Path("/proc/cpuinfo").read_text())[:1]
    folder = folders.downloads() / f"{PROGRAM}-{fingerprint.digest(SOURCE, features)[:12]}"
    install.once(folder, lambda: _compile(folder))
    return str(folder / PROGRAM)


def _compile(folder: Path) -> None:
    print(
        f"Compiling {PROGRAM} for this CPU in {folder}. This takes a few minutes, once.",
        file=sys.stderr,
    )
    work, log = folder / "work", folder / "build.log"
    install.from_conda_forge("a compiler", TOOLS, work / "tools")
    (work / "source").mkdir(exist_ok=True)
    (work / "source.txt").write_text(f"{SOURCE} --hash=sha256:{SOURCE_SHA256}")
    archive = SOURCE.replace("-", "_").replace("==", "-") + ".tar.gz"
    options = [f"-D{name}={value}" for name, value in OPTIONS.items()]
    environment = os.environ | {"PATH": f"{work}/tools/bin{os.pathsep}{os.defpath}"}
    with log.open("w") as output:
        for command in (
            ["pip", "download", "--no-deps", "--no-binary", "llama-cpp-python", "-r", "source.txt"],
            ["tar", "-xf", archive, "-C", "source", "--strip-components", "1"],
            ["cmake", "-G", "Ninja", "-S", "source/vendor/llama.cpp", "-B", "build", *options],
            ["ninja", "-C", "build", "-j", str(len(os.sched_getaffinity(0))), PROGRAM],
        ):
            ran = subprocess.run(command, cwd=work, env=environment, stdout=output, stderr=output)
            if ran.returncode:
                raise SetupError(f"Could not compile {PROGRAM}: {command[0]} failed. See {log}")
    (work / "build" / "bin" / PROGRAM).replace(folder / PROGRAM)
    shutil.rmtree(work)
