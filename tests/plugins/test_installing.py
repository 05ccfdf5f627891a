"""Installed outside the checkout, the engine runs the example and serves the UI.

Only the wheel is tried, on this Python, unless these are set:
INSTALL_FROM=wheel,sdist,git  INSTALL_PYTHON=python3.13  INSTALL_WORKER_PYTHON=python3.9
"""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest

from fluksio.sdk.client import Client
from harness import PATIENCE, Process, environment, flow, node
from manual import ROOT

pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_venv(folder, variable, requirement):
    """With nothing in it but the requirement, not even pip."""
    run(os.environ.get(variable, sys.executable), "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    return folder / "bin"


def built(kind, source, into):
    run(sys.executable, "-m", "build", f"--{kind}", "--outdir", into, source)
    (file,) = into.iterdir()
    return file


@pytest.fixture
def source(tmp_path):
    """The files of the working tree that git would take."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


@pytest.mark.parametrize("kind", os.environ.get("INSTALL_FROM", "wheel").split(","))
def test_an_installed_engine_trains_serves_and_takes_an_installed_worker(kind, source, tmp_path):
    project = shutil.copytree(source / "examples" / "digits", tmp_path / "digits")
    if kind == "git":
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for words in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
            run("git", *words, cwd=source)
    address = (
        f"git+{source.as_uri()}"
        if kind == "git"
        else built(kind, source, tmp_path / "dist").as_uri()
    )
    engine = new_venv(tmp_path / "engine", "INSTALL_PYTHON", f"fluksio-core[examples] @ {address}")
    wheel = built("wheel", source / "worker", tmp_path / "worker-dist")
    worker = new_venv(tmp_path / "worker", "INSTALL_WORKER_PYTHON", wheel)
    shutil.rmtree(source)
    installed = {info.name.partition("-")[0] for info in worker.parent.rglob("*.dist-info")}
    assert installed == {"fluksio_worker", "websockets"}

    served = Process(project, "serve", "--port", "0", program=engine / "fluksio").started()
    try:
        trained = run(
            engine / "fluksio", "run", "digits", "--lr", "0.3", "--wait", "--json", cwd=project
        )
        assert json.loads(trained)["result"]["accuracy"] > 0.95
        client = Client(**json.loads((project / ".fluksio" / "client.json").read_text()))
        assert all(plugin["loaded"] for plugin in client.request("GET", "/plugins"))
        assert client.runs(where="metric.accuracy > 0.95")
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assets = re.findall(r'"(/assets/[^"]+)"', fetch(f"{client.url}/runs").read().decode())
        assert len(assets) >= 2 and all(fetch(client.url + asset).read() for asset in assets)
        assert remote_prefix(client, worker) == str(worker.parent)
    finally:
        served.stop()


def remote_prefix(client, worker):
    token = client.request("POST", "/workers/tokens", {"name": "box"})["token"]
    url = f"ws{client.url.removeprefix('http')}/api/v1/workers/attach"
    source = "import sys\ndef process():\n    yield {'prefix': sys.prefix}"
    client.put_flow(flow("where", [node("where", source, [], ["prefix:str"], device="box")]))
    client.publish("where")
    variables = environment(FLUKSIO_WORKER_TOKEN=token, HOME=str(worker.parent), no_proxy="*")
    command = [worker / "fluksio-worker", "--url", url, "--labels", "box"]
    with subprocess.Popen(command, cwd=worker.parent, env=variables) as agent:
        try:
            return client.submit("where").wait(PATIENCE).result["prefix"]
        finally:
            agent.terminate()
