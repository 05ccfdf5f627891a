"""Getting both sides ready: installed, and byte-compiled so that neither pays for parsing."""

import sys
from pathlib import Path

from bench.commands import run_command
from bench.measuring import BenchError, Side, expect

REPOSITORY = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ("fluksio", "fluksio_core", "plugins", "worker")
PEER_VERSION = "0.1.6"
PEER_PYTHON = (3, 12)

# compileall's verdict is ignored: libraries ship templates that are not valid Python.
COMPILE = """
import compileall, re, sys, sysconfig
for folder in [sysconfig.get_path("purelib"), *sys.argv[1:]]:
    compileall.compile_dir(folder, quiet=2, workers=0, rx=re.compile("node_modules"))
"""


def prepare_ours(executable: Path) -> Path:
    if not executable.exists():
        raise BenchError(f"{executable} does not exist. Install this project, or pass --ours.")
    # An editable install leaves the sources outside site-packages.
    sources = [str(REPOSITORY / folder) for folder in SOURCE_FOLDERS]
    run_command(executable.with_name("python"), "-I", "-c", COMPILE, *sources)
    return executable


def prepare_peers(venv: Path) -> Path:
    """Return the peer's `fluksio` executable, installing the peers first if need be."""
    python, fluksio, kedro = (venv / "bin" / name for name in ("python", "fluksio", "kedro"))
    if not python.exists():
        create_venv(venv)
    if not (fluksio.exists() and kedro.exists()):
        print(f"Installing the peers in {venv}", file=sys.stderr)
        run_command(
            python,
            "-I",
            "-m",
            "pip",
            "install",
            f"fluksio=={PEER_VERSION}",
            "kedro",
            "scikit-learn",
        )
    expect(f"version of fluksio in {venv}", installed_version(python, "fluksio"), PEER_VERSION)
    run_command(python, "-I", "-c", COMPILE)
    return fluksio


def prepare_rival(peer: Side, name: str) -> Path:
    """The Python of a venv beside the peers', since the tools' requirements clash."""
    venv = peer.executable.parents[1].with_name(name)
    python = venv / "bin" / "python"
    if not (venv / "bin" / name).exists():
        print(f"Installing {name} in {venv}", file=sys.stderr)
        create_venv(venv)
        run_command(python, "-I", "-m", "pip", "install", name)
    return python


def create_venv(venv: Path) -> None:
    if sys.version_info[:2] < PEER_PYTHON:
        raise BenchError(
            f"fluksio {PEER_VERSION} needs Python 3.12 or newer, and this is "
            f"{sys.version.split()[0]}. Use a newer Python, --peers-venv or --skip-peers."
        )
    run_command(sys.executable, "-I", "-m", "venv", str(venv))


def installed_version(python: Path, distribution: str) -> str:
    script = f"from importlib.metadata import version; print(version({distribution!r}))"
    return run_command(python, "-I", "-c", script).strip()
