"""Two strangers' distributions, installed by pip and put to work."""

import ast
import subprocess
import sys

import pytest

from example_plugins import EXAMPLES, installed_examples
from harness import PATIENCE, environment, eventually, is_alive, nodes_of, printed
from living import kind
from manual import text

HOSTILE = "$(touch pwned) `touch pwned`; ' \" \n * $HOME"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return installed_examples(tmp_path_factory.getbasetemp())


def test_they_pass_the_contract_suites(installed, tmp_path):
    tests = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--import-mode=importlib"]

    done = subprocess.run(
        [*tests, EXAMPLES],
        cwd=tmp_path,
        env=environment(**installed),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


def test_they_import_only_documented_names():
    imports = (
        (found.module, name.name)
        for file in EXAMPLES.glob("*/*.py")
        for found in ast.walk(ast.parse(file.read_text()))
        if isinstance(found, ast.ImportFrom)
        and found.module.startswith(("fluksio.", "fluksio_core"))
        for name in found.names
    )
    rows = text("docs/plugins.md").splitlines()

    for module, name in imports:
        assert any(f"`{module}`" in row and f"`{name}`" in row for row in rows), (module, name)


def test_values_stay_values_through_commands_and_a_compressed_store(serve, installed, tmp_path):
    engine = serve("--artifacts", f"gzipped://{tmp_path}/blobs", env=installed)
    repeat = 'for n in $(seq "$times"); do printf %s "$text"; done; ls >&2'
    nodes = [
        kind("shell", "repeat", ["text:str", "times:int"], ["file:artifact"], command=repeat),
        kind("shell", "count", ["file:artifact"], ["size:int"], command='wc -c < "$file"'),
        kind("shell", "echo", ["text:str"], ["same:str"], command='printf "%s\\n" "$text"'),
    ]

    run = engine.execute(engine.publish("f", nodes, {"text:str": HOSTILE, "times:int": 1000}))

    assert (run.result["same"], run.result["size"]) == (HOSTILE, 1000 * len(HOSTILE))
    assert run.download("file") == HOSTILE.encode() * 1000
    assert nodes_of(run)["repeat"]["logs"] == ""
    (blob,) = (tmp_path / "blobs").glob("*.gz")
    assert blob.stat().st_size < 1000


def test_a_command_does_not_outlive_a_killed_engine(serve, installed):
    engine = serve(env=installed)
    node = kind("shell", "wait", command='sleep 600 & echo "$!" >&2; wait')
    pid = int(printed(engine.start(engine.publish("f", [node])), "\n"))

    engine.process.kill()
    engine.process.wait(PATIENCE)

    eventually(lambda: not is_alive(pid))
