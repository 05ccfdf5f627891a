"""Starting programs in an environment that treats every side alike."""

import os
import subprocess
from pathlib import Path

from bench.measuring import PATIENCE_SECONDS, BenchError

# These would change an engine's defaults, point a client elsewhere, or lend one side the
# other's modules. The prefix PYTHON also covers PYTHONDONTWRITEBYTECODE.
DROPPED_PREFIXES = (
    "FLUKSIO_",
    "FLOW_",
    "KEDRO_",
    "MLFLOW_",
    "PREFECT_",
    "GIT_",
    "PYTHON",
    "VIRTUAL_ENV",
)


def environment_for(program: Path | str) -> dict[str, str]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(DROPPED_PREFIXES)
    }
    if isinstance(program, Path):  # As if its venv were activated.
        environment["PATH"] = f"{program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    return environment | {
        "DO_NOT_TRACK": "1",
        "KEDRO_DISABLE_TELEMETRY": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "no_proxy": "127.0.0.1",
    }


def run_command(
    program: Path | str,
    *arguments: str,
    cwd: Path | None = None,
    variables: dict[str, str] | None = None,
) -> str:
    """Run a program to its successful end and return what it printed."""
    command = " ".join([str(program), *arguments])
    try:
        finished = subprocess.run(
            [program, *arguments],
            cwd=cwd,
            env=environment_for(program) | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"Could not run `{command}`: {error}") from error
    if finished.returncode != 0:
        output = finished.stdout + finished.stderr
        raise BenchError(f"`{command}` exited with {finished.returncode}:\n{output}")
    return finished.stdout


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
