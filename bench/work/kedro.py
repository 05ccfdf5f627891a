"""The same empty run in Kedro, which loads the project anew for each one."""

import tempfile
from pathlib import Path

from bench.commands import run_command, write_files
from bench.installs import installed_version
from bench.measuring import BenchError, Side, median, timed

PYPROJECT = """
[tool.kedro]
package_name = "tiny"
project_name = "tiny"
kedro_init_version = "{version}"
"""
REGISTRY = """
from kedro.pipeline import Node, Pipeline


def echo(x):
    print(f"echo got {x}.")
    return x


def register_pipelines():
    return {"__default__": Pipeline([Node(echo, "params:x", "y")])}
"""


def project_files(version: str) -> dict[str, str]:
    return {
        "pyproject.toml": PYPROJECT.format(version=version),
        ".telemetry": "consent: false\n",
        "conf/base/catalog.yml": "",
        "conf/base/parameters.yml": "x: 0\n",
        "conf/local/credentials.yml": "",
        "src/tiny/__init__.py": "",
        "src/tiny/settings.py": "",
        "src/tiny/pipeline_registry.py": REGISTRY,
    }


def run(side: Side) -> float:
    kedro = side.executable.with_name("kedro")
    with tempfile.TemporaryDirectory(prefix="kedro-bench-") as scratch:
        folder = Path(scratch)
        write_files(folder, project_files(installed_version(kedro.with_name("python"), "kedro")))

        def sample(x: int) -> float:
            seconds, output = timed(
                lambda: run_command(kedro, "run", f"--params=x={x}", cwd=folder)
            )
            if f"echo got {x}." not in output:
                raise BenchError(f"Kedro did not run the node:\n{output}")
            return seconds

        return median(side, sample, repeats=10, warmups=2)
