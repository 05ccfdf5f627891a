"""The examples of the general pages, run from their text. A feature's tests run its own page."""

import csv
import json
import os
import socket
import subprocess
import sys

import pytest

from harness import FLUKSIO, environment, nodes_of, values_of, write_files
from manual import blocks, text

PATH = {"PATH": f"{os.path.dirname(FLUKSIO)}:{os.environ['PATH']}"}


def python(*parts, cwd, env):
    command = [sys.executable, "-c", "\n".join(parts)]
    return subprocess.check_output(command, cwd=cwd, env=env, text=True)


def shell(commands, cwd, env):
    return subprocess.check_output(["sh", "-ec", commands], cwd=cwd, env=env | PATH, text=True)


def test_the_readme(engine, tmp_path):
    (pipeline,), (_, commands) = blocks("README.md", "python"), blocks("README.md", "sh")
    write_files(tmp_path, {"pipeline.py": pipeline})

    shell(commands.partition("fluksio serve")[0], tmp_path, engine.env)

    assert [run["status"] for run in engine.client.runs("descent")] == ["ok"] * 4
    assert engine.run("descent", lr=0.5).result["weight"] == 3


def test_getting_started(serve, tmp_path):
    pipeline, script = blocks("docs/getting-started.md", "python")
    write_files(tmp_path, {"pipeline.py": pipeline})

    shell(*blocks("docs/getting-started.md", "sh"), tmp_path, environment())
    engine = serve()
    printed = python(script, cwd=tmp_path, env=environment())

    _, strong, repeat, first = csv.DictReader((tmp_path / "runs.csv").read_text().splitlines())
    assert float(first["metric.accuracy"]) > 0.7
    assert {n["status"] for n in engine.client.run(repeat["id"])["nodes"]} == {"cached"}
    assert printed == f"ok {{'accuracy': {strong['metric.accuracy']}}} 8\n"


def test_flows(engine, tmp_path):
    printed = python(*blocks("docs/flows.md", "python"), cwd=tmp_path, env=engine.env)
    engine.client.put_flow(json.loads(*blocks("docs/flows.md", "json")))
    engine.client.publish("halve")

    assert printed == "{'total': 10.0}\n"
    assert engine.run("halve").result == {"y": 1.5}


def test_nodes_runs_and_the_api(engine, tmp_path):
    (tmp_path / "fitting.py").write_text(*blocks("docs/nodes.md", "python"))
    engine.sync(tmp_path)

    printed = python(*blocks("docs/runs.md", "python"), cwd=tmp_path, env=engine.env)
    row = json.loads(shell(*blocks("docs/api.md", "sh"), tmp_path, engine.env))

    assert printed == "ok 0.0 b'3.0'\n"
    assert (row["params"], row["seed"]) == ({"lr": 0.3}, 7)


def test_migrating(engine, tmp_path):
    from_mlflow, from_kedro = blocks("docs/migrating.md", "python")
    write_files(tmp_path, {"tracking.py": from_mlflow, "halving.py": from_kedro})
    engine.sync(tmp_path)

    run = engine.run("tracked", lr=0.5)

    assert (values_of(run, "loss"), run.download("model")) == ([0] * 50, b"3.0")
    assert engine.run("halves").result == {"head_mean": 1.5, "tail_mean": 3.5}


def test_workers(engine, agent, tmp_path):
    write_files(tmp_path, {"project/far.py": "\n".join(blocks("docs/workers.md", "python"))})
    engine.sync(tmp_path / "project")
    agent()

    run = engine.run("remote")

    assert run.result == {"machine": socket.gethostname()}
    assert nodes_of(run)["where"]["worker"] == "box"


@pytest.fixture
def with_plugins(serve, tmp_path):
    """An engine that finds the page's plugins by their entry points."""
    announcer, routes, reports = blocks("docs/plugins.md", "python")
    entries = "announcer = announcer\nroutes = routes\nreports = reports:Plugin"
    files = {
        "announcer.py": announcer,
        "routes.py": routes,
        "reports.py": reports,
        "mine-1.dist-info/METADATA": "Name: mine\nVersion: 1",
        "mine-1.dist-info/entry_points.txt": f"[fluksio.plugins]\n{entries}",
    }
    write_files(tmp_path / "site", files)
    return serve(env={"PYTHONPATH": str(tmp_path / "site"), "PYTHONUNBUFFERED": "1"})


def test_plugins(with_plugins):
    engine = with_plugins
    run = engine.run(flow := engine.single("def process(): pass"))
    member = {"Authorization": f"Bearer {engine.client.create_token('m', 'member')['token']}"}
    engine.client.put_secret("doorbell", "ding")

    def ring(secret):
        command = ["curl", "-s", f"{engine.url}/hooks/doorbell", "-d", secret]
        return json.loads(subprocess.check_output(command))

    # Two threads print, so their words may interleave.
    engine.process.stdout.readline()
    heard = engine.process.stdout.readline() + engine.process.stdout.readline()
    assert heard.count(run.id) == 2 and "reporting on" in heard and "ok" in heard
    assert engine.http("GET", "/audit").json == {"flows": [flow]}
    assert engine.http("GET", "/audit", headers=member).status == 403
    assert (ring("ding"), ring("dong").keys()) == ({"message": "Rung."}, {"detail"})


@pytest.mark.parametrize(
    "page", ["access", "api", "architecture", "cache", "cli", "deploying", "ui"]
)
def test_the_other_general_pages_have_no_python_that_goes_unrun(page):
    assert "```python" not in text(f"docs/{page}.md")
