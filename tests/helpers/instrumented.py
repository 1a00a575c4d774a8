"""A copy of the package whose kernel is built with AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# An editable install finds the checkout's own kernel, whatever comes first on the path.
_WITHOUT_EDITABLE_INSTALL = """
import sys
sys.meta_path[:] = [each for each in sys.meta_path if "ScikitBuild" not in type(each).__name__]
"""


def stage(folder, compiler="g++", flags=""):
    """Build in `folder`, reusing what is there, and return the directory to put on the path."""
    tools = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    build, package = folder / "kernel", folder / "site" / "seqfeed"
    options = {
        "SEQFEED_SANITIZE": "ON",
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": f"-D_GLIBCXX_ASSERTIONS {flags}",
        "Python_EXECUTABLE": sys.executable,
    }
    settings = [f"-D{name}={value}" for name, value in options.items()]
    configure = ["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "--log-level=WARNING", *settings]
    subprocess.run(configure, env=tools, check=True)
    subprocess.run(["cmake", "--build", build, "-j2"], env=tools, check=True)
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "src" / "seqfeed", package, ignore=shutil.ignore_patterns("*.so"))
    for kernel in build.glob("_kernel*.so"):
        shutil.copy(kernel, package)
    (package.parent / "sitecustomize.py").write_text(_WITHOUT_EDITABLE_INSTALL)
    return package.parent


def library(compiler, name):
    """Return the path of one of the compiler's own libraries."""
    return subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()


def environment(site, runtime, compiler="g++"):
    """Return the environment in which Python imports the staged package."""
    return {
        **os.environ,
        "PYTHONPATH": str(site),
        # The runtime must come first, and needs the C++ library at once to intercept exceptions.
        "LD_PRELOAD": f"{runtime} {library(compiler, 'libstdc++.so')}",
        # Python does not free everything at exit.
        "ASAN_OPTIONS": (
            "detect_leaks=0 allocator_may_return_null=1 malloc_context_size=4 quarantine_size_mb=32"
        ),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
