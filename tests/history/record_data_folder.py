"""Writes a data folder with the given `fluksio`, and keeps it with what its API then answered.

    python tests/history/record_data_folder.py PATH/TO/fluksio

Do so for each release, and never again for one that is kept. The folder holds the name of the
machine and paths on it, so use a container.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fluksio.sdk.client import Client
from harness import PATIENCE, Process, eventually, flow, node, stream, write_files

PROJECT = Path("/tmp/fluksio-project")
PIPELINE = """
    from fluksio import Flow, Port, node
    from helper import FACTOR

    @node(requires="x", provides="y")
    def scale(x):
        return FACTOR * x

    Flow("declared", nodes=[scale], inputs=Port("x", initial=1.0))
"""
FIT = """
    import fluksio
    def process(lr, key):
        print("training with", key, "✓")
        for step in range(300):
            yield {"loss": float("nan") if step == 7 else lr / (step + 1), "stats": {"n": step}}
        if lr < 0:
            raise ValueError("diverged")
        model = fluksio.save_artifact(repr(lr).encode(), "model.txt", "text/plain")
        return {"model": model, "score": {"top": 1 - lr, "big": 2**70, "length": len(key)}}
"""
DRAW = """
    import fluksio
    def process():
        for step in range(2):
            yield {"picture": fluksio.save_artifact(b"%d" % step, "p.png", "image/png")}
        fluksio.save_checkpoint(b"state")
        raise MemoryError
"""


def publish(client, document):
    client.put_flow(document)
    client.publish(document["name"])


def fill(client, program):
    """Returns the paths that read it all back."""
    client.put_secret("key", "open sesame")
    client.create_token("guest", "viewer")
    client.request("POST", "/workers/tokens", {"name": "box"})
    provides = [stream("loss"), stream("stats:record"), "model:artifact", "score:record"]
    fit = node("fit", FIT, ["lr"], provides, params={"key": {"$secret": "key"}})
    publish(client, flow("train", [fit], {"lr": 0.1}))
    publish(client, flow("gone", [node("one", "def process(): return {'x': 1}", [], "x")]))
    publish(client, flow("remote", [node("far", "def process(): pass", device="gpu")]))
    subprocess.run([program, "sync"], cwd=PROJECT, check=True)
    runs = client.sweep("train", [{"params": {"lr": lr}, "seed": 3} for lr in (0.1, 0.5, -1)])
    runs = [run.wait(PATIENCE) for run in runs]
    runs += [
        client.submit(*asked).wait(PATIENCE)
        for asked in [("train", {}, 3), ("declared",), ("gone",)]
    ]
    runs += [client.submit("remote").cancel(), client.submit("remote")]
    client.delete_flow("gone")
    client.put_source("remote", "far", "def process(): 'a draft'")
    paths = ["/runs", "/secrets", "/tokens", "/workers/tokens", "/flows/remote/nodes/far/source"]
    paths += [f"/flows/{name}" for name in ("train", "declared", "remote")]
    paths += [f"/runs/{run.id}{part}" for run in runs for part in ("", "/metrics", "/graph")]
    newer = "/api/v1/messages" in client.request("GET", "/openapi.json")["paths"]
    return paths + (fill_since_0_3(client, runs) if newer else [])


def fill_since_0_3(client, runs):
    client.annotate(runs[0].id, name="baseline", tags=["best"], note="Two\nlines")
    client.request("POST", "/dashboards/from-flow/train")
    double = node("double", "def process(x): return {'y': 2 * x}", "x", "y")
    publish(client, flow("home", [double], mode="live"))
    client.post("home.x", 21)
    eventually(lambda: client.history("home.y"))
    client.stop("home")
    publish(client, flow("draw", [node("draw", DRAW, [], [stream("picture:image")])]))
    drawn = client.submit("draw").wait(PATIENCE).id
    body = {"space": {"lr": "log(0.001,1)"}, "maximize": "score.top", "trials": 3}
    search = client.request("POST", "/searches/flows/train", body)["id"]
    eventually(lambda: client.request("GET", f"/searches/{search}")["status"] != "running")
    paths = [
        "/dashboards/train_results",
        "/messages",
        "/messages/home.y/history",
        "/flows/home/state",
    ]
    paths += [f"/runs/{drawn}/{part}" for part in ("checkpoints", "images", "images/picture")]
    return [*paths, f"/searches/{search}", f"/runs/{runs[4].id}/provenance"]


def main(program):
    write_files(PROJECT, {"pipeline.py": PIPELINE, "helper.py": "FACTOR = 2\n"})
    home = PROJECT / ".fluksio"
    engine = Process(PROJECT, "serve", "--port", "0", program=program).started()
    try:
        client = Client(**json.loads((home / "client.json").read_text()))
        answers = {path: client.request("GET", path) for path in fill(client, program)}
    finally:
        engine.stop()
    (PROJECT / "answers.json").write_text(json.dumps(answers))
    version = subprocess.check_output([program, "--version"], text=True).split()[1]
    with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz"), "x:xz") as archive:
        for name in (".fluksio", "answers.json"):
            archive.add(PROJECT / name, name)
    shutil.rmtree(PROJECT)


if __name__ == "__main__":
    main(sys.argv[1])
