"""A node on a worker behaves as it does here, with nothing deployed there."""

import hashlib
import os
import shutil
import subprocess
import sys

import pytest

from harness import eventually, is_alive, node, nodes_of, printed, stream, values_of, write_files

PROJECT = {
    "src/pkg/__init__.py": "",
    "src/pkg/helpers.py": "import fluksio\ndef scale(x): return 2 * x",
    "src/pkg/flow.py": """
        import multiprocessing, os, sys
        import fluksio
        from fluksio import Flow, Port, node
        from fluksio.sdk.client import Client
        from .helpers import scale

        @node(provides=Port("data", "artifact"))
        def prepare():
            return fluksio.save_artifact(b"1 2 3", "data.txt")

        @node(
            requires="data",
            provides=[Port("loss", stream=True), Port("model", "artifact"), Port("where", "json")],
            device="gpu",
        )
        def train(data):
            numbers = [int(word) for word in open(fluksio.load_artifact(data)).read().split()]
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                for value in pool.map(scale, numbers):
                    print("step", value)
                    yield {"loss": value}
            model = fluksio.save_artifact(str(value).encode())
            return {"model": model, "where": [__file__, os.getcwd(), sys.prefix]}

        @node(requires="model", provides="score")
        def evaluate(model):
            return float(open(fluksio.load_artifact(model)).read())

        flow = Flow(NAME, nodes=[prepare, train, evaluate])
    """,
}


def synced(engine, folder, name, **changes):
    write_files(folder, {k: v.replace("NAME", repr(name)) for k, v in PROJECT.items()} | changes)
    engine.sync(folder)
    shutil.rmtree(folder)


def test_a_project_runs_on_a_worker_that_cannot_see_it(engine, agent, box, name, tmp_path):
    worker = agent().attached()
    synced(engine, tmp_path / "project", name)

    run = engine.run(name)

    assert run.status == "ok", run.row
    assert [record["worker"] for record in run["nodes"]] == ["local", "box", "local"]
    assert (run.result["score"], values_of(run, "loss")) == (6, [2, 4, 6])
    assert nodes_of(run)["train"]["logs"] == "step 2\nstep 4\nstep 6\n"
    file, cwd, prefix = run.result["where"]
    assert file == f"{cwd}/src/pkg/flow.py" and cwd.startswith(str(worker.folder))
    assert prefix == str(box.folder / "nodes") and run["labels"] == ["gpu"]
    eventually(lambda: not list(worker.folder.glob(f"cache/processes/*/{run.id}")))


def test_code_travels_once_and_an_edit_sends_only_what_changed(engine, agent, name, tmp_path):
    blobs = agent().attached().folder / "cache/code/blobs"

    def received():
        return {p.name: p.stat().st_ino for p in blobs.iterdir() if p.suffix != ".pyc"}

    synced(engine, tmp_path / "project", name)
    engine.result(name)
    first = received()
    engine.result(name)
    assert received() == first

    helper = "def scale(x): return 3 * x"
    synced(engine, tmp_path / "project", name, **{"src/pkg/helpers.py": helper})
    assert engine.result(name)["score"] == 9
    new = dict(received().items() - first.items())
    assert len(new) == 2 and hashlib.sha256(helper.encode()).hexdigest() in new  # and the manifest


def test_a_device_node_is_compiled_there_and_an_installed_fluksio_does_not_shadow(
    engine, agent, tmp_path
):
    site = tmp_path / "site-packages"
    write_files(site, {"only_there.py": "VALUE = 7", "fluksio/__init__.py": "raise SystemExit"})
    agent(env={"PYTHONPATH": str(site)}).attached()
    source = "import fluksio, only_there\ndef process():\n    fluksio.emit(y=only_there.VALUE)"

    assert engine.result(engine.single(source, ["y"], device="gpu")) == {"y": 7}
    broken = engine.execute(engine.single("def process(:", device="gpu"))
    assert broken.status == "error" and "SyntaxError" in broken["status_reason"]


def test_a_notebook_function_brings_cloudpickle_along(engine, agent, name, tmp_path):
    agent().attached()
    script = f"""
from fluksio import Flow, emit, node
FACTOR = 3
@node(provides="y", device="gpu")
def work():
    emit(y=1.0)
    return 2.0 * FACTOR
run = Flow({name!r}, nodes=[work]).submit().wait()
print(run.result or run.row, run["nodes"][0]["worker"])
"""
    (tmp_path / "notebooks").mkdir()
    options = {"cwd": tmp_path / "notebooks", "env": engine.env, "text": True}

    assert subprocess.check_output([sys.executable, "-c", script], **options) == "{'y': 6.0} box\n"


def test_runs_are_isolated_warm_and_seeded(engine, agent, tmp_path):
    site, ledger = tmp_path / "site-packages", tmp_path / "imports"
    write_files(site, {"heavy.py": f"open({str(ledger)!r}, 'a').write('x')\nSTATE = []"})
    agent(env={"PYTHONPATH": str(site)}).attached()
    source = """
        import os, random, heavy
        def process():
            heavy.STATE.append(1)
            return {"y": [len(heavy.STATE), os.getenv("FLUKSIO_WORKER_TOKEN"), random.random()]}
    """
    flow = engine.single(source, ["y:list"], device="gpu")

    results = [engine.result(flow, seed=5)["y"] for _ in range(4)]

    assert results == [[1, None, 0.6229016948897019]] * 4
    assert ledger.read_text() == "xx"  # the first call, and the template


def test_secrets_reach_the_call_and_stay_masked(engine, agent, name):
    agent().attached()
    engine.client.put_secret(name, "hunter-two")
    source = "def process(key):\n    print(key[::-1], key)\n    raise ValueError(key)"

    run = engine.execute(engine.single(source, device="gpu", params={"key": {"$secret": name}}))

    assert run["nodes"][0]["logs"] == "owt-retnuh ***\n"
    assert run["nodes"][0]["error"].endswith("ValueError: ***\n")


def test_a_flood_of_points_and_lines_arrives_whole(engine, agent):
    agent().attached()
    source = """
        def process():
            for step in range(600_000):
                yield {"x": float(step)}
            print("line\\n" * 4_000_000 + "end")
    """
    run = engine.execute(engine.single(source, [stream("x")], device="gpu"))

    assert [p["value"] for p in engine.client.metrics(run.id, stride=599_999)] == [0, 599_999]
    assert run["nodes"][0]["logs"].endswith("line\nend\n")


SLEEPER = """
    import os, signal, subprocess, sys, time, fluksio
    def process(tag):
        def checkpoint(*_):
            fluksio.save_artifact(b"so far", "checkpoint")
            sys.exit()
        signal.signal(signal.SIGTERM, checkpoint)
        print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, os.getpid())
        time.sleep(600)
"""


def pids_of(run):
    return [int(word) for word in printed(run, "\n").split()]


def test_cancelling_kills_that_call_and_no_other(engine, agent):
    worker = agent("--parallel", "2").attached()
    flow = engine.single(SLEEPER, inputs={"tag": 0}, device="gpu")
    one, other = (engine.start(flow, tag=tag) for tag in (1, 2))
    doomed, spared = pids_of(one), pids_of(other)
    assert worker.listed()["in_flight"] == 2

    assert one.cancel().wait().status == "cancelled"

    assert one.download("checkpoint") == b"so far"
    assert not any(map(is_alive, doomed)) and all(map(is_alive, spared))
    assert other.refresh().status == "running"
    other.cancel().wait()


def test_a_timeout_measures_silence_there_too(engine, agent):
    agent().attached()

    run = engine.execute(engine.single(SLEEPER, inputs={"tag": 0}, device="gpu", timeout=0.5))

    assert "silent for more than 0.5 s" in run["status_reason"]
    assert not any(map(is_alive, pids_of(run)))


def test_large_artifacts_stream_through_a_bounded_cache(engine, agent, name):
    worker = agent("--cache-size", "0.25").attached()
    blob = engine.client.upload(os.urandom(1 << 20) * 200)
    source = """
        import fluksio
        def process(blob):
            with open(path := fluksio.load_artifact(blob), "ab") as file:
                file.write(b"more")
            return {"longer": fluksio.save_artifact(path)}
    """
    flow = engine.single(source, ["longer:artifact"], {"blob:artifact": blob}, device="gpu")

    results = [engine.result(flow)["longer"] for _ in range(2)]

    assert results[0] == results[1] and results[0]["size"] == blob["size"] + 4
    assert engine.client.download(results[0]["digest"]).endswith(b"more")
    assert sum(p.stat().st_size for p in worker.folder.glob("cache/artifacts/*")) <= 1 << 28
    with open(f"/proc/{worker.process.pid}/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak < 100_000


@pytest.mark.embedded
def test_a_damaged_artifact_is_not_handed_to_the_node(engine, agent, name):
    agent().attached()
    blob = engine.client.upload(name.encode())
    (stored,) = engine.home.glob(f"artifacts/*/{blob['digest'][7:]}")
    stored.unlink()
    stored.write_bytes(name.upper().encode())
    source = "import fluksio\ndef process(blob):\n    fluksio.load_artifact(blob)"

    run = engine.execute(engine.single(source, inputs={"blob:artifact": blob}, device="gpu"))

    assert "incomplete or damaged" in run["status_reason"]


def test_the_cache_checks_files_and_libraries_on_the_worker(engine, agent, name, tmp_path):
    site, data = tmp_path / "site-packages", tmp_path / "data.txt"
    write_files(tmp_path, {"site-packages/only_there.py": "VALUE = 1", "data.txt": "a"})
    agent(env={"PYTHONPATH": str(site), "MODE": "there"}).attached()
    source = f"""
        import os, only_there
        def process():
            return {{"y": [open({str(data)!r}).read(), only_there.VALUE, os.environ["MODE"]]}}
    """
    engine.publish(name, [node("n", source, provides=["y:list"], device="gpu")])

    def outcome():
        run = engine.run(name)
        return run.result["y"], run["nodes"][0].get("cache_miss")

    assert outcome() == (["a", 1, "there"], "no earlier execution")
    assert outcome() == (["a", 1, "there"], None)
    data.write_text("b")
    assert outcome() == (["b", 1, "there"], f"{data} changed")
    write_files(site, {"only_there.py": "VALUE = 22"})
    assert outcome() == (["b", 22, "there"], "only_there changed")
    assert outcome() == (["b", 22, "there"], None)


def test_the_pytorch_example_trains_on_a_worker(engine, agent, tmp_path):
    pytest.importorskip("torch")
    agent("--python", sys.executable).attached()
    example = os.path.join(os.path.dirname(__file__), "../../examples/torch_digits")
    engine.sync(shutil.copytree(example, tmp_path / "example"))

    run = engine.execute("torch_digits", seed=1, epochs=8)

    assert run.result["accuracy"] > 0.9 and nodes_of(run)["train"]["worker"] == "box"
    assert len(values_of(run, "loss")) == 8


def test_the_template_imports_a_library_while_the_first_run_does(engine, agent, tmp_path):
    ledger, gate = tmp_path / "ledger", tmp_path / "gate"
    library = f"""
        import os, time
        print("importing", file=open({str(ledger)!r}, "a"), flush=True)
        while not os.path.exists({str(gate)!r}):
            time.sleep(0.01)
    """
    write_files(tmp_path, {"site-packages/slow.py": library, "ledger": ""})
    agent(env={"PYTHONPATH": str(tmp_path / "site-packages")}).attached()
    flow = engine.single("import slow\ndef process(): pass", device="gpu")
    stuck = engine.start(flow)
    eventually(lambda: ledger.read_text().count("importing") == 2)
    stuck.cancel().wait()

    first = engine.start(flow)  # not on the template that is still importing
    eventually(lambda: ledger.read_text().count("importing") == 4)
    gate.touch()

    assert first.wait().status == "ok"
    assert engine.execute(flow).status == "ok"
