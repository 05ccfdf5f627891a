"""A resumed run has the curves and the result of one that was never interrupted."""

import hashlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from fluksio import load_checkpoint, save_checkpoint
from fluksio.sdk.client import ApiError, RunHandle
from harness import (
    PATIENCE,
    events_until,
    eventually,
    flow,
    logs_of,
    node,
    nodes_of,
    printed,
    stream,
    values_of,
)

PAGE = (Path(__file__).parents[2] / "docs/resume.md").read_text()
# The file `plan` says what goes wrong, since the inputs must stay the same.
TRAIN = """
import json, os, signal, time
from fluksio import load_checkpoint, save_artifact, save_checkpoint
def process(plan, **others):
    plan = json.load(open(plan))
    yield {"size": 7}
    if plan.get("early"):
        raise ValueError("too early")
    path = not plan.get("deaf") and load_checkpoint()
    start = int(open(path).read()) if path else 0
    print("from", start)
    for step in range(start, 10):
        if step == plan.get("fail"):
            raise ValueError("broken")
        picture = save_artifact(b"picture %d" % step, "p%d.png" % step)
        yield {"loss": step / 2, "stats": {"odd" if step % 2 else "even": step}, "picture": picture}
        if step % 3 == 0:
            save_checkpoint(b"%d" % (step + 1))
            if step == plan.get("kill"):
                os.kill(plan["pid"], signal.SIGKILL)
                time.sleep(60)
    if plan.get("fail") == 10:
        raise ValueError("broken")
"""
PORTS = [stream("size"), stream("loss"), stream("stats:record"), stream("picture:image")]


class Training:
    def __init__(self, engine, folder, before=(), **details):
        self.engine, self._plan, self.name = engine, folder / "plan", f"f{os.urandom(4).hex()}"
        self.before, self._details = list(before), details
        self.publish()

    def publish(self, source=TRAIN, **details):
        needs = ["plan:str", *(port for other in self.before for port in other["provides"])]
        work = node("work", source, needs, PORTS, **self._details | details)
        self.engine.publish(self.name, [*self.before, work], {"plan:str": str(self._plan)})

    def plan(self, **plan):
        self._plan.write_text(json.dumps(plan))

    def run(self, no_cache=False, **plan):
        self.plan(**plan)
        return self.engine.run(self.name, no_cache=no_cache)

    def resume(self, run, **plan):
        self.plan(**plan)
        return resumed(self.engine, run)

    def assert_whole(self, run, start):
        assert (run.status, f"from {start}\n" in logs_of(run)) == ("ok", True), run.row
        points = {}
        for point in run.metrics():
            points.setdefault(point["name"].partition(".")[2], []).append(
                (point["step"], point["value"])
            )
        points.pop("warm", None)
        assert points == {
            "size": [(0, 7)],
            "loss": [(step, step / 2) for step in range(10)],
            "stats.even": [(step, step) for step in range(0, 10, 2)],
            "stats.odd": [(step, step) for step in range(1, 10, 2)],
        }
        images = self.engine.client.images(run.id, "picture")
        assert [(i["step"], i["reference"]["name"]) for i in images] == [
            (step, f"p{step}.png") for step in range(10)
        ]
        assert sorted(a["filename"] for a in run.artifacts) == [f"p{n}.png" for n in range(10)]
        last = {key: run.result[key] for key in ("loss", "stats", "picture")}
        assert last == {"loss": 4.5, "stats": {"odd": 9}, "picture": images[-1]["reference"]}


def resumed(engine, run):
    return RunHandle(engine.client, engine.client.resume(run.id)).wait(PATIENCE)


@pytest.fixture
def training(engine, tmp_path):
    return Training(engine, tmp_path)


def test_a_chain_of_resumes_needs_none_of_its_earlier_runs(engine, training):
    run = training.run(fail=3)
    for plan in ({"early": True}, {"fail": 2}, {"fail": 6}, {}):
        training.plan(**plan)
        row = engine.client.resume(run.id)
        engine.client.delete(run.id)
        earlier, run = run, RunHandle(engine.client, row).wait(PATIENCE)
    training.assert_whole(run, start=4)
    steps = {"size": 1, "loss": 4, "stats": 4, "picture": 4}
    record = {"run": earlier.id, "steps": steps, "code_changed": False}
    assert (nodes_of(run.row)["work"]["resumed"], run["parent_id"]) == (record, earlier.id)
    (checkpoint,) = engine.client.checkpoints(run.id)
    assert engine.client.download(checkpoint["reference"]["digest"]) == b"10"
    summaries = {s["name"]: s for s in engine.http("GET", f"/runs/{run.id}/series").json}
    loss = summaries[f"{training.name}.loss"]
    assert [loss[key] for key in ("count", "min", "max", "last")] == [10, 0, 4.5, 4.5]


@pytest.mark.embedded
class TestWhatIsTakenOver:
    def test_last_values_survive_when_nothing_is_left_to_do(self, training):
        training.assert_whole(training.resume(training.run(fail=10)), start=10)

    def test_gc_frees_the_older_checkpoints_and_nothing_that_is_inherited(self, engine, training):
        failed = training.run(fail=8)
        heir = training.resume(failed, early=True)
        engine.client.delete(failed.id)
        older = f"sha256:{hashlib.sha256(b'1').hexdigest()}"
        assert older in [blob["digest"] for blob in engine.client.gc(older_than=0)["largest"]]
        training.assert_whole(run := training.resume(heir), start=7)
        first = engine.client.images(run.id, "picture")[0]["reference"]
        assert engine.client.download(first["digest"]) == b"picture 0"

    def test_lineage_has_checkpoints_and_images_that_the_run_does_not_list(self, engine, name):
        body = f"""
    for step in range(done, 103):
        yield {{"picture": save_artifact(b"{name} %d" % step, "same.png")}}
        save_checkpoint(b"%d".ljust({int(name[-3:], 16) + 9}) % (step + 1))
        assert path or step < 1
        """
        failed = engine.run(engine.single(LOOP + body, [stream("picture:image")]))
        run = resumed(engine, failed)

        def roles(reference):
            lineage = engine.client.lineage(reference["reference"]["digest"])
            runs = lineage["made_by"]["data"] + lineage["used_by"]["data"]
            return [(r["id"], role["role"]) for r in runs for role in r["roles"]]

        (checkpoint,) = engine.client.checkpoints(failed.id)
        assert roles(checkpoint) == [(failed.id, "checkpoint"), (run.id, "resumed")]
        first, *_, last = engine.client.images(run.id, "picture")
        assert roles(first) == [(run.id, "image"), (failed.id, "made")]
        assert roles(last) == [(run.id, "made")]
        shown = engine.cli("lineage", checkpoint["reference"]["digest"]).stdout
        assert "work resumed from it" in shown

    def test_a_node_that_does_not_ask_starts_its_curves_over(self, training):
        run = training.resume(training.run(fail=8), deaf=True)
        training.assert_whole(run, start=0)
        assert "before it asked" in nodes_of(run.row)["work"]["started_over"]

    def test_plain_retry_starts_over_even_after_a_resume(self, engine, training):
        again = training.resume(training.run(fail=5), fail=8)
        training.plan()
        retried = RunHandle(engine.client, engine.client.retry(again.id)).wait(PATIENCE)
        training.assert_whole(retried, start=0)

    def test_a_resumed_execution_is_not_cached_and_a_fresh_one_is(self, training):
        training.resume(training.run(fail=8))
        assert [nodes_of(training.run().row)["work"]["status"] for _ in "ab"] == ["ok", "cached"]

    def test_mended_code_is_handed_the_checkpoint_and_that_is_recorded(self, training):
        failed = training.run(fail=5)
        training.publish(TRAIN + "# mended\n")
        run = training.resume(training.resume(failed, fail=8))
        training.assert_whole(run, start=7)
        assert nodes_of(run.row)["work"]["resumed"]["code_changed"]

    def test_another_setting_is_not(self, training):
        failed = training.run(fail=8)
        training.publish(params={"depth": 2})
        run = training.resume(failed)
        training.assert_whole(run, start=0)
        assert "the setting depth changed" in nodes_of(run.row)["work"]["started_over"]

    DRAW = "import random\ndef process():\n    yield {'warm': 1}\n    return {'x': random.random()}"

    @pytest.mark.parametrize(("cache", "no_cache"), [(True, False), (True, True), (False, False)])
    def test_a_finished_node_stands_with_its_curve(self, engine, tmp_path, cache, no_cache):
        draw = node("draw", f"{self.DRAW}  # {tmp_path}", [], ["x", "warm"], cache=cache)
        training = Training(engine, tmp_path, [draw])
        failed = training.run(no_cache, fail=5)
        training.run(True, early=True)  # the cache now has a later draw
        training.publish(TRAIN + "# mended\n")
        second = training.resume(failed, fail=8)
        engine.client.delete(failed.id)
        run = training.resume(second)
        engine.client.delete(second.id)
        training.assert_whole(run, start=7)
        assert (nodes_of(run.row)["draw"]["status"], values_of(run, "warm")) == ("cached", [1])

    def test_an_uncached_node_stands_under_an_override_but_not_with_other_code(
        self, engine, tmp_path
    ):
        def scaling(source):
            return [node("scale", source, [], ["x"], cache=False, params={"k": 1})]

        training = Training(engine, tmp_path, scaling("def process(k): return {'x': k}"))
        training.plan(fail=8)
        failed = engine.run(training.name, **{"scale.k": 5})
        run = training.resume(failed)
        assert (nodes_of(run.row)["scale"]["status"], run.result["x"]) == ("cached", 5)
        training.before = scaling("def process(k): return {'x': -k}")
        training.publish()
        assert training.resume(failed).result["x"] == -5

    def test_a_finished_node_whose_data_changed_executes_and_voids_the_checkpoint(
        self, engine, tmp_path
    ):
        (data := tmp_path / "data").write_text("1")
        read = node("read", f"def process(): return {{'x': int(open('{data}').read())}}", [], ["x"])
        training = Training(engine, tmp_path, [read])
        failed = training.run(fail=8)
        data.write_text("22")
        training.run(early=True)  # the cache now has an execution that holds, and it is another
        run = training.resume(failed)
        training.assert_whole(run, start=0)
        assert "the input x changed" in nodes_of(run.row)["work"]["started_over"]

    @pytest.mark.parametrize("no_cache", [False, True])
    def test_changed_data_is_noticed_when_the_run_that_read_it_is_gone(
        self, engine, tmp_path, no_cache
    ):
        (data := tmp_path / "data").write_text("1")
        read = node("read", f"def process(): return {{'x': int(open('{data}').read())}}", [], ["x"])
        training = Training(engine, tmp_path, [read])
        run = training.run(no_cache, fail=5)
        for _ in range(2):
            earlier, run = run, training.resume(run, early=True)
            engine.client.delete(earlier.id)
            assert nodes_of(run.row)["read"]["status"] == "cached"
        data.write_text("22")
        run = training.resume(run)
        assert (run.result["x"], f"{data} changed" in run["nodes"][0]["remarks"][0]) == (22, True)

    @pytest.mark.parametrize("make", ["tempfile.mkdtemp(dir=top)", "made(f'{top}/{time.time()}')"])
    def test_a_node_that_made_a_folder_stands_when_later_ones_wrote_in_it(
        self, engine, name, tmp_path, make
    ):
        source = f"""
            import os, tempfile, time
            def process():
                top, made = os.sep + "{str(tmp_path)[1:]}", lambda p: os.mkdir(p) or p
                os.system(f"touch {{(folder := {make})}}/made")
                return {{"folder": folder}}
        """
        body = "    open(f'{folder}/state', 'w').close(); save_checkpoint(b'1'); assert path"
        train = node("train", (LOOP + body).replace("()", "(folder)", 1), ["folder:str"])
        engine.publish(name, [node("prepare", source, [], ["folder:str"]), train])
        run = resumed(engine, failed := engine.run(name))
        assert [record["status"] for record in run["nodes"]] == ["cached", "ok"]
        Path(run.result["folder"], "made").unlink()
        assert "made, which the node wrote, is gone" in logs_of(resumed(engine, failed))

    def test_a_default_that_comes_with_the_code_voids_no_checkpoint(self, engine, training):
        training.publish(params={"k": 1}, defaults={"k": 1})
        training.plan(fail=5)
        failed = engine.run(training.name, **{"work.k": 2})
        mended = {"k": 2, "verbose": False}
        training.publish(params=mended, defaults=mended)
        training.assert_whole(training.resume(failed), start=4)

    def test_the_command_says_that_a_node_started_over(self, engine, training):
        training.publish(params={"k": 1}, defaults={"k": 1})
        failed = training.run(fail=5)
        training.publish(params={"k": 2}, defaults={"k": 2})
        training.plan()
        again = engine.cli("retry", failed.id, "--resume", "--wait")
        for told in (again.stderr, engine.cli("show", again.stdout.split()[0]).stdout):
            assert "work started over, because the setting k changed" in told

    def test_a_renamed_port_is_remarked_on_and_a_renamed_node_is_refused(self, engine, name):
        def publish(id, port):
            body = f"    yield {{'{port}': done}}; save_checkpoint(b'1'); assert path"
            before = node(
                "before", f"{LOOP}    save_checkpoint(b'1'); return {{'x': 1}}", [], ["x"]
            )
            later = node(id, (LOOP + body).replace("()", "(x)", 1), ["x"], [stream(port)])
            engine.publish(name, [before, later])

        publish("fit", "loss")
        failed = engine.run(name)
        publish("fit", "error")
        assert "no longer provides loss" in resumed(engine, failed)["nodes"][1]["remarks"][1]
        publish("train", "loss")
        with pytest.raises(ApiError, match=f"checkpoint of {name}.fit, which the flow no longer"):
            engine.client.resume(failed.id)

    def test_a_node_that_finished_by_resuming_is_not_executed_again(self, training):
        done = training.resume(training.run(fail=8))
        again = training.resume(done)
        record = nodes_of(again.row)["work"]
        assert (record["status"], record["resumed"]) == ("cached", done["nodes"][0]["resumed"])
        assert (again.metrics(), again.result) == (done.metrics(), done.result)
        assert "too early" in training.resume(again, early=True)["status_reason"]  # other data


def test_a_checkpoint_outlives_its_worker_and_goes_to_another(engine, agent, tmp_path):
    training, first = Training(engine, tmp_path, device="gpu"), agent(name="first").attached()
    failed = training.run(kill=6, pid=first.process.pid)
    assert "worker went away" in failed["status_reason"]
    agent(name="second").attached()
    run = training.resume(failed)
    training.assert_whole(run, start=7)
    assert nodes_of(run.row)["work"]["worker"] == "second"


@pytest.mark.embedded
def test_a_checkpoint_outlives_the_engine(serve, tmp_path):
    training = Training(first := serve(), tmp_path)
    training.plan(kill=3, pid=first.process.pid)
    run = first.client.submit(training.name)
    assert first.process.wait(PATIENCE) == -signal.SIGKILL
    training.engine = serve()
    eventually(lambda: training.engine.client.run(run.id)["status"] == "abandoned")
    training.assert_whole(training.resume(run), start=4)


LOOP = """
import os, signal, sys, threading, time
from fluksio import load_checkpoint, save_artifact, save_checkpoint
def process():
    path = load_checkpoint()
    done = int(open(path).read()) if path else 0
    print("from", done)
"""
ORDERS = {
    "yield, save": (50, "yield {'x': step}; save_checkpoint(b'%d' % (step + 1)); crash()"),
    "save the state before, yield": (
        49,
        "save_checkpoint(b'%d' % step); yield {'x': step}; crash()",
    ),
    "save ahead, yield": (
        50,
        "save_checkpoint(b'%d' % (step + 1), {'x': step + 1}); yield {'x': step}; crash()",
    ),
    "save ahead, die": (
        49,
        "save_checkpoint(b'%d' % (step + 1), {'x': step + 1}); crash(); yield {'x': step}",
    ),
    "save an earlier state": (
        45,
        "yield {'x': step}; n = max(0, step - 4); save_checkpoint(b'%d' % n, {'x': n}); crash()",
    ),
}


@pytest.mark.embedded
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_of_yield_and_save(engine, order):
    start, body = ORDERS[order]
    crash = "    crash = lambda: step == 49 and not path and os.kill(os.getpid(), 9)\n"
    source = f"{LOOP}{crash}    for step in range(done, 52):\n        {body}"
    run = resumed(engine, engine.run(engine.single(source, [stream("x")])))
    assert (f"from {start}\n" in logs_of(run), run.artifacts) == (True, [])
    assert [(p["step"], p["value"]) for p in run.metrics()] == [(n, n) for n in range(52)]


DOUBTFUL = {
    "the save comes first": ("order", "save(step + 1)\n        yield {'x': step}"),
    "it emits afterwards": ("order", "for _ in 'a': save(step + 1)\n        emit(x=step)"),
    "a handler saves": ("handler", "yield {'x': step}\n        signal.raise_signal(10)"),
    "a thread saves": (
        "thread",
        "yield {'x': step}; (t := threading.Thread(target=save, args=[1])).start(); t.join()",
    ),
    "a callback saves first": ("order", "for back in (save, tell): back(step + 1)"),
    "a callback emits first": (None, "for back in (tell, save): back(step + 1)"),
    "it also saves before the loop": (None, "step or save_first(); tell(step); save(step + 1)"),
    "the yield comes first": (None, "yield {'x': step}\n        save(step + 1)"),
    "an inner loop yields first": (
        None,
        "for _ in 'a':\n            yield {'x': step}\n            save(1)\n        yield {}",
    ),
    "it vouches": (None, "save_checkpoint(b'%d' % step, steps={})\n        yield {'x': step}"),
}


@pytest.mark.embedded
@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_save_that_may_be_out_of_step_with_its_curves_is_called_so(engine, case):
    doubt, body = DOUBTFUL[case]
    helpers = """
    from fluksio import emit
    save = lambda count: save_checkpoint(b"%d" % count)
    save_first, tell = lambda: save(0), lambda step: emit(x=step)
    signal.signal(10, lambda *arguments: save(1))
"""
    source = f"{LOOP}{helpers}    for step in range(done, 3):\n        {body}\n    assert path"
    failed = engine.run(engine.single(source, [stream("x")]))
    run = resumed(engine, failed)

    assert logs_of(failed).count("could lose or double a point") == bool(doubt)
    assert bool(engine.client.checkpoints(failed.id)[0]["doubt"]) == bool(doubt)
    assert run["nodes"][0]["resumed"].get("doubt") == doubt
    for told in (logs_of(run), engine.client.provenance(run.id)["unknown"][-1]):
        assert ("may have lost or doubled a point" in told) == bool(doubt)


@pytest.mark.embedded
def test_checkpoints_that_their_curves_never_reach_are_not_lost_in_silence(engine):
    body = (
        "    for step in range(3): yield {'x': step}; save_checkpoint(b'', {'x': 10 * step + 10})"
    )
    run = engine.run(engine.single(LOOP + body, [stream("x")]))
    assert (logs_of(run).count("never took effect"), engine.client.checkpoints(run.id)) == (1, [])


def test_superseded_checkpoints_are_freed_as_the_run_goes_on(engine, agent, name, tmp_path):
    source = """
        import os, time
        from fluksio import save_artifact, save_checkpoint
        def process(gate, names):
            for name in names:
                state = (gate + name).encode().ljust(1 << 16)
                if name == "saved before":
                    save_artifact(state)
                save_checkpoint(state)
                if name == "saved after":
                    save_artifact(state)
            while not os.path.exists(gate):
                time.sleep(0.01)
    """
    gate, names = str(tmp_path / "gate"), ["saved before", "saved after", "named", "old", "last"]
    states = {n: (gate + n).encode().ljust(1 << 16) for n in names}
    digests = {n: f"sha256:{hashlib.sha256(state).hexdigest()}" for n, state in states.items()}

    def stored():
        return [n for n in names if engine.http("GET", f"/artifacts/{digests[n]}").status == 200]

    engine.client.put_flow(flow(name, [], {"start:str": digests["named"]}))
    agent().attached()
    work = engine.single(source, inputs={"gate:str": gate, "names:list": names}, device="gpu")
    run = engine.start(work)

    eventually(lambda: "last" in (found := stored()) and "old" not in found)

    assert (stored(), run.refresh().status) == ([n for n in names if n != "old"], "running")
    Path(gate).touch()
    assert run.wait(PATIENCE).status == "ok"


def test_a_handler_saves_in_the_middle_of_a_long_curve(engine):
    body = """
    def handler(*arguments):
        save_checkpoint(b"%d" % done, steps={"x": done, "y": done})
        sys.exit(1)
    signal.signal(signal.SIGTERM, handler)
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    while done < 40_000:
        yield {"x": done, "y": -done}
        done += 1
        if done == 20_000:
            print("waiting")
            while True:
                save_artifact(b"busy")
    """
    run = engine.start(engine.single(LOOP + body, [stream("x"), stream("y")]))
    printed(run, "waiting")
    engine.client.cancel(run.id)
    run = resumed(engine, run.wait(PATIENCE))
    assert "from 20000\n" in logs_of(run)
    assert [(p["step"], -p["value"]) for p in run.metrics("y")] == [(n, n) for n in range(40_000)]


@pytest.mark.embedded
class TestEdges:
    @pytest.mark.parametrize(
        ("call", "message"),
        [
            ("save_checkpoint({})", "save_checkpoint takes bytes or a path, not a dict"),
            ("save_checkpoint(b'', 3)", "`steps` is a dict"),
            ("save_checkpoint(b'', {'z': 1})", "The node's ports are: x"),
            ("save_checkpoint(b'', {'x': -1})", "`steps` is a dict"),
            (
                "signal.signal(15, signal.SIG_IGN); yield {'x': 'a'}; save_checkpoint(b'')",
                "Port 'x'",
            ),
        ],
    )
    def test_a_bad_save_is_refused_and_keeps_nothing(self, engine, call, message):
        run = engine.run(engine.single(f"{LOOP}    {call}", [stream("x")]))
        assert (message in run["status_reason"], engine.client.checkpoints(run.id)) == (True, [])

    def test_a_folder_comes_back_to_the_node_that_saved_it(self, engine, agent):
        source = """
            import os, pathlib, tempfile, fluksio
            def process():
                with tempfile.TemporaryDirectory() as folder:
                    pathlib.Path(folder, "weights").write_text("w")
                    fluksio.save_checkpoint(folder)
                return {"files": os.listdir(fluksio.load_checkpoint())}
        """
        agent().attached()
        name = engine.single(source, ["files:list"], device="gpu")
        assert engine.result(name) == {"files": ["weights"]}

    def test_a_sweep_resumes_only_what_is_unfinished(self, engine, training):
        training.plan(fail=8)
        runs = engine.client.sweep(training.name, [{"seed": 1}, {"seed": 2}])
        assert [run.wait(PATIENCE).status for run in runs] == ["error", "error"]
        training.resume(runs[0])
        (row,) = engine.client.resume_group(runs[0]["group_id"])
        assert row["parent_id"] == runs[1].id
        training.assert_whole(RunHandle(engine.client, row).wait(PATIENCE), start=7)
        with pytest.raises(ApiError, match="There is no run"):
            engine.client.resume("nothing")

    def test_a_live_flow_is_told_that_it_has_none(self, engine, name):
        work = node("work", f"{LOOP}    save_checkpoint(b'')".replace("()", "(x)", 1), ["x"])
        engine.publish(name, [work], {"x": None}, mode="live")
        with engine.socket(f"&flow={name}") as socket:
            eventually(
                lambda: engine.http("POST", f"/messages/{name}.x", {"value": 1}).status < 300
            )
            assert "no run to resume" in events_until(socket, "node_error")[-1]["error"]

    def test_outside_a_node_nothing_happens(self):
        assert (save_checkpoint(b"state"), load_checkpoint()) == (None, None)

    def test_without_the_plugins_saving_says_so(self, serve):
        engine = serve(*["--disable", "checkpoints", "--disable", "usage", "--disable", "images"])
        run = engine.run(engine.single(f"{LOOP}    save_checkpoint(b'')"))
        assert "Enable its plugin `checkpoints`" in run["status_reason"]

    def test_the_manuals_examples(self, engine, tmp_path):
        training, drawing = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
        for name, text in {"training.py": training, "drawing.py": drawing, "broken": ""}.items():
            (tmp_path / name).write_text(text)
        engine.sync(tmp_path)
        failed = engine.run("long")
        (tmp_path / "broken").unlink()
        commands = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)[0].replace("RUN", failed.id)
        listed, again = (engine.cli(*line.split()[1:]) for line in commands.splitlines())
        assert ("loss=7" in listed.stdout, again.returncode) == (True, 0)
        run = RunHandle(engine.client, engine.client.runs("long")[0]).refresh()
        fresh = engine.run("long")
        assert (run["nodes"][0]["resumed"]["steps"]["loss"], run.result) == (7, fresh.result)
        assert values_of(run, "loss") == values_of(fresh, "loss")
        saved = tmp_path / "1.svg"
        drawn = engine.run("drawing")
        assert (drawn.status, drawn.result["sample"]["name"]) == ("ok", "sample.svg")
        engine.cli("images", drawn.id, "sample", "--step", 1, "-o", saved)
        assert 'r="20"' in saved.read_text()
