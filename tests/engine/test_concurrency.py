"""Processes and threads inside a node, nodes side by side, and many clients at once."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fluksio.sdk.client import Client
from harness import GATED, PATIENCE, eventually, node, printed, stream, values_of


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_multiprocessing_pool_works_as_in_a_script(engine, method):
    source = f"""
        import multiprocessing
        def square(x):
            return x * x
        def process():
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                return {{"squares": pool.map(square, range(4))}}
    """
    flow = engine.single(source, ["squares:list"])
    for _ in ("cold", "warm"):
        run = engine.execute(flow)
        assert (run["status_reason"], run["nodes"][0]["logs"]) == ("", "")
        assert run.result == {"squares": [0, 1, 4, 9]}


def test_joblib_works_as_in_a_script(engine):
    source = """
        import os
        from joblib import Parallel, delayed
        def square(x):
            return x * x, os.getpid()
        def process():
            squares, pids = zip(*Parallel(n_jobs=2)(delayed(square)(x) for x in range(4)))
            return {"squares": squares, "apart": os.getpid() not in pids}
    """
    flow = engine.single(source, ["squares:list", "apart:bool"])
    for _ in ("cold", "warm"):
        assert engine.result(flow) == {"squares": [0, 1, 4, 9], "apart": True}


@pytest.mark.parametrize(
    "worker", ["threading.Thread", "multiprocessing.get_context('fork').Process"]
)
def test_threads_and_forked_children_emit_and_save(engine, worker):
    source = f"""
        import multiprocessing, threading, fluksio
        def count(start):
            for number in range(start, start + 2000):
                fluksio.emit(number=number, stats={{"n": number}})
            fluksio.save_artifact(str(start).encode(), f"from{{start}}")
        def process():
            fluksio.emit(number=-1)
            workers = [{worker}(target=count, args=(start,)) for start in (0, 2000, 4000)]
            for worker in workers:
                worker.start()
            count(6000)
            for worker in workers:
                worker.join()
    """
    run = engine.execute(engine.single(source, [stream("number:int"), stream("stats:record")]))
    assert run["status_reason"] == ""
    assert sorted(values_of(run, "number")) == list(range(-1, 8000))
    assert sorted(values_of(run, "stats.n")) == list(range(8000))
    assert [run.download(f"from{start}") for start in (0, 4000)] == [b"0", b"4000"]


def test_independent_nodes_execute_at_the_same_time(engine, name, tmp_path):
    meeting = """
        import os, time
        def process(folder, me):
            open(f"{folder}/{me}", "w").close()
            while len(os.listdir(folder)) < 3:
                time.sleep(0.01)
            return {me: ord(me)}
    """
    nodes = [node(me, meeting, ["folder:str"], [me], params={"me": me}) for me in "abc"]
    nodes.append(node("sum", "def process(a, b, c): return {'total': a + b + c}", "abc", ["total"]))
    engine.publish(name, nodes, {"folder:str": str(tmp_path)}, outputs=["total"])
    assert engine.result(name) == {"total": 97 + 98 + 99}


def test_max_runs_bounds_the_runs_at_once_and_a_single_run_passes_a_sweep(serve, tmp_path):
    engine = serve("--max-runs", "2")
    flow = engine.single(GATED, inputs={"gate:str": ""})
    entries = [{"params": {"gate": str(tmp_path / f"gate{index}")}} for index in range(4)]
    runs = engine.client.sweep(flow, entries, no_cache=True)
    for run in runs[:2]:
        printed(run, "waiting")
    runs.append(engine.start(flow, gate=str(tmp_path / "gate4")))
    assert [run.refresh().status for run in runs] == ["running"] * 2 + ["queued"] * 3
    (tmp_path / "gate0").touch()
    printed(runs[4], "waiting")
    statuses = [run.refresh().status for run in runs]
    assert statuses == ["ok", "running", "queued", "queued", "running"]


def test_many_clients_submit_while_others_read(engine):
    source = "def process(x): yield {'y': 2 * x}"
    flow = engine.single(source, [stream("y:int")], {"x:int": 0})

    def submit(first):
        client = Client(engine.url, engine.token)
        runs = [client.submit(flow, {"x": x}, no_cache=True) for x in range(first, first + 8)]
        return [run.wait(PATIENCE).result["y"] for run in runs]

    with ThreadPoolExecutor(32) as threads:
        submitted = [threads.submit(submit, first) for first in range(0, 256, 8)]

        def read_until_done():
            for path in ("/runs?limit=500", "/runs/overview", "/runs/metrics/names", "/flows"):
                assert engine.http("GET", path).status == 200
            return all(future.done() for future in submitted)

        eventually(read_until_done)
    assert [y for future in submitted for y in future.result()] == list(range(0, 512, 2))
    assert len(engine.client.runs(flow, 500, status="ok")) == 256


def test_a_single_run_takes_the_next_slot_ahead_of_a_sweep(serve, tmp_path):
    engine = serve("--max-runs", "1")
    flow = engine.single(GATED, inputs={"gate:str": str(tmp_path / "gate")})
    first, *rest = engine.client.sweep(flow, [{}] * 500, no_cache=True)
    printed(first, "waiting")
    single = engine.start(engine.single("def process(): pass"))
    eventually(lambda: engine.http("GET", "/health").json["backlog"] == 500)

    (tmp_path / "gate").touch()

    assert single.wait()["started_at"] < rest[0].wait()["started_at"]


@pytest.mark.parametrize("saved", ["out/model.txt", "out"])
def test_a_run_never_saves_the_file_that_another_wrote_over_its_own(engine, tmp_path, saved):
    source = """
        import os, time, fluksio
        def process(text, gate, saved):
            os.makedirs("out", exist_ok=True)
            with open("out/model.txt", "w") as file:
                file.write(text)
            print("written")
            while not os.path.exists(gate):
                time.sleep(0.01)
            return {"model": fluksio.save_artifact(saved)}
    """
    inputs = {"text:str": "", "gate:str": "/", "saved:str": saved}
    flow, gate = engine.single(source, ["model:artifact"], inputs), tmp_path / "gate"
    slow = engine.start(flow, text="slow", gate=str(gate))
    printed(slow, "written")

    assert b"quick" in engine.execute(flow, text="quick").download("model")
    gate.touch()

    assert "Another run has written" in slow.wait(PATIENCE)["status_reason"]
    assert b"alone" in engine.execute(flow, text="alone").download("model")


def test_two_runs_never_both_save_one_file_that_another_program_wrote(engine, tmp_path):
    source = """
        import os, time, fluksio
        def process(text, gate, path):
            time.sleep(0.02)  # a file's time can lag behind the clock
            os.system(f"echo {text} > {path}")
            print("written")
            while not os.path.exists(gate):
                time.sleep(0.01)
            return {"model": fluksio.save_artifact(path)}
    """
    inputs = {"text:str": "", "gate:str": "/", "path:str": str(tmp_path / "model.txt")}
    flow, gate = engine.single(source, ["model:artifact"], inputs), tmp_path / "gate"
    printed(slow := engine.start(flow, text="slow", gate=str(gate)), "written")

    assert engine.execute(flow, text="quick").download("model") == b"quick\n"
    gate.touch()

    assert "Another run has just saved the very same" in slow.wait(PATIENCE)["status_reason"]
    assert engine.execute(flow, text="alone").download("model") == b"alone\n"


def test_runs_may_both_save_an_input_that_was_edited_meanwhile(engine, tmp_path):
    (config := tmp_path / "config.txt").write_text("old")
    source = GATED.replace("    print(", f"    open({str(config)!r}).close()\n    print(")
    source += f"    import fluksio; fluksio.save_artifact({str(config)!r})"
    flow = engine.single(source, inputs={"gate:str": str(tmp_path / "gate")})
    runs = [engine.start(flow) for _ in range(2)]
    for run in runs:
        printed(run, "waiting")

    config.write_text("edited")
    (tmp_path / "gate").touch()

    assert [run.wait(PATIENCE).status for run in runs] == ["ok", "ok"]


def test_the_threads_of_a_sweep_end_with_it(engine):
    flow = engine.single("def process(x): return {'y': x}", ["y"], {"x": 0.0})
    engine.execute(flow)
    executor = psutil.Process((engine.executor or engine).process.pid)
    before = executor.num_threads()

    runs = engine.client.sweep(flow, [{"params": {"x": x}} for x in range(400)])

    assert [run.wait().result["y"] for run in runs] == list(range(400))
    # A few others, such as the health check's, may have come and stay.
    eventually(lambda: executor.num_threads() <= before + 3)
