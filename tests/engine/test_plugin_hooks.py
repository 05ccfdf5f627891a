"""Each hook, used for real by a plugin; and the engine without each built-in plugin."""

import threading
from types import SimpleNamespace

import pytest
from marshmallow import Schema, fields

from embedding import finished, plugin, run, submit, web
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Invalid, NodeFailed
from fluksio_core.flows.model import Issue
from fluksio_core.interfaces import Placement, Restored
from fluksio_core.settings import Settings
from fluksio_core.transport import InProcessTransport
from harness import (
    PATIENCE,
    cli,
    eventually,
    node,
    nodes_of,
    stream,
)

ONE = node("work", "def process(): return {'x': 1}", provides=["x"])
THEN = node("then", "def process(x): return {'y': x + 1}", ["x"], ["y"])


class Countdown:
    name, title, description, has_source, code_digest = "countdown", "", "", False, ""
    closed = 0

    def check(self, flow, node):
        return [] if "start" in node.settings else [Issue("no_start", "Set `start`.", node.id)]

    def open(self, run):
        return self

    def execute(self, call, placement):
        for number in range(call.settings()["start"], 0, -1):
            call.emissions.emit("x", number)
        call.log(b"lift-off\n")
        return {}

    def close(self):
        self.closed += 1


def test_a_plugin_brings_a_kind_of_node(boot):
    kind = Countdown()
    engine = boot(plugin(node_kinds=lambda: [kind]))
    counting = {"id": "count", "type": "countdown", "provides": [stream("x")]}
    with pytest.raises(Invalid, match="Set `start`"):
        submit(engine, counting)
    done = run(engine, counting | {"params": {"start": 3}}, THEN)
    assert (done["result"], done["nodes"][0]["logs"]) == ({"x": 1, "y": 2}, "lift-off\n")
    assert (list(engine.metrics.whole(done, "x").values), kind.closed) == ([3, 2, 1], 1)


def test_a_plugin_hears_each_emission_with_its_step(boot):
    heard = []
    listener = plugin(
        node_kinds=lambda: [Countdown()],
        node_emitted=lambda port, step, values: heard.append((port.name, step, values)),
    )
    counting = {"id": "count", "type": "countdown", "provides": [stream("x")]}
    run(boot(listener), counting | {"params": {"start": 2}})
    assert heard == [("x", 0, [2]), ("x", 1, [1])]


def test_a_kind_gets_its_settings_as_its_schema_loads_them(boot):
    kind = Countdown()
    kind.settings = Schema.from_dict({"start": fields.Integer()})()
    counting = {"id": "count", "type": "countdown", "provides": [stream("x")]}
    done = run(boot(plugin(node_kinds=lambda: [kind])), counting | {"params": {"start": "3"}})
    assert (done["status"], done["result"]) == ("ok", {"x": 1})


def test_a_secret_in_a_kinds_fault_stays_out_of_the_engines_log(boot, caplog):
    kind = Countdown()
    kind.execute = lambda call, placement: int(call.settings()["start"])
    engine = boot(plugin(node_kinds=lambda: [kind]))
    engine.secrets.put("key", "hunter2")
    run(engine, {"id": "count", "type": "countdown", "params": {"start": {"$secret": "key"}}})
    assert "with base 10: '***'" in caplog.text and "hunter2" not in caplog.text


def test_two_kinds_of_one_name_stop_the_engine(boot):
    with pytest.raises(FluksioError, match="Two plugins provide the node type 'countdown'"):
        boot(plugin(node_kinds=lambda: [Countdown(), Countdown()]))


def test_a_plugin_hears_the_engines_life_and_its_runs(tmp_path):
    heard, threads = [], set(threading.enumerate())
    listener = plugin(
        engine_started=lambda engine: heard.append("started"),
        run_event=lambda event: heard.append(event["type"]),
        engine_stopped=lambda engine: heard.append(engine.history.overview()[0]["runs"]),
    )
    with Engine(Settings(tmp_path), [listener]) as engine:
        run(engine, ONE)
    events = ["run_started", "node_started", "values", "node_executed", "run_finished"]
    assert heard == ["started", *events, 1]
    eventually(lambda: set(threading.enumerate()) <= threads, 10)


def test_a_start_that_fails_stops_the_other_plugins(boot, tmp_path):
    def refuse():
        raise Invalid("No licence.")

    stopped = []
    with pytest.raises(Invalid, match="No licence"):
        boot(plugin(engine_started=refuse), plugin(engine_stopped=lambda: stopped.append(True)))
    assert (stopped, list((tmp_path / "processes").iterdir())) == ([True], [])


def test_a_listener_that_raises_fails_no_run(boot, caplog):
    assert run(boot(plugin(run_event=lambda: 1 / 0)), ONE)["status"] == "ok"
    assert "A listener failed on the event run_started" in caplog.text


def test_a_plugin_supplies_the_transport(boot):
    transport, heard = InProcessTransport(), []
    transport.subscribe("events", heard.append)
    done = run(boot(plugin(transport=lambda settings: transport)), ONE)
    assert (heard[0]["type"], heard[0]["run"]) == ("run_started", done["id"])


def test_a_plugin_supplies_the_artifact_store(boot):
    blobs = {}
    store = SimpleNamespace(
        add=lambda path, digest: blobs.update({digest: path.read_bytes()}),
        size=lambda digest: len(blobs[digest]) if digest in blobs else None,
        copy_to=lambda digest, path: path.write_bytes(blobs[digest]),
    )
    source = """
        from fluksio import load_artifact, save_artifact
        def process():
            print(open(load_artifact(save_artifact(b"hi"))).read())
    """
    done = run(boot(plugin(artifact_store=lambda: store)), node("work", source))
    assert (done["nodes"][0]["logs"], list(blobs.values())) == ("hi\n", [b"hi"])


def test_a_plugin_hears_of_artifacts_that_are_relied_on_and_discarded(boot):
    heard = []
    listener = plugin(
        artifact_claimed=lambda digest, new: heard.append((digest, new)),
        artifact_discarded=lambda digest: heard.append((digest, "discarded")),
    )
    artifacts = boot(listener, disabled={"provenance"}).artifacts
    (small, _), (large, size) = artifacts.save([b"small"]), artifacts.save([bytes(1 << 16)])
    assert heard == [(large, True)]
    artifacts.save([b"small"])
    artifacts.require(large)
    artifacts.discard({"digest": large, "size": size})
    assert heard[1:] == [(small, False), (large, False), (large, "discarded")]


def test_a_plugin_adds_to_lineage(boot):
    def kept_artifacts(engine, runs):
        role = {"digest": digest, "made": True, "role": "plot", "node": "work", "name": "x"}
        return [role | {"run_id": row["id"]} for row in engine.database.all(runs)]

    engine = boot(plugin(kept_artifacts=kept_artifacts))
    digest, done = engine.artifacts.save([b"plot"])[0], run(engine, ONE)
    (maker,) = web(engine).get(f"/api/v1/artifacts/{digest}/lineage").json["made_by"]["data"]
    assert (maker["id"], maker["roles"][0]["role"]) == (done["id"], "plot")


def test_a_plugin_restores_a_node_and_adds_to_records(boot):
    cache = plugin(
        restore_node=lambda call: (
            Restored("earlier", {"x": 41}) if call.node.id == "work" else None
        ),
        node_finished=lambda call: call.notes.update(seen=call.outputs),
    )
    records = nodes_of(run(boot(cache), ONE, THEN))
    assert (records["work"]["status"], records["work"]["cached_from"]) == ("cached", "earlier")
    assert (records["then"]["status"], records["then"]["seen"]) == ("ok", {"y": 42})


@pytest.mark.parametrize("hook", ["restore_node", "route_node", "node_finished"])
def test_a_hook_that_raises_fails_the_run_and_leaves_final_records(boot, hook):
    def refuse():
        raise NodeFailed("Over quota.")

    slow = ONE | {"source": "import time\ndef process(): time.sleep(0.4); return {'x': 1}"}
    done = run(boot(plugin(**{hook: refuse})), slow, THEN)
    assert (done["status"], done["status_reason"][-11:]) == ("error", "Over quota.")
    assert [record["status"] for record in done["nodes"]] == ["error", "skipped"]


def test_a_plugin_routes_a_node_and_a_waiting_run_holds_no_slot(boot):
    free, released = threading.Event(), []

    def route_node(call):
        if call.node.gpus:
            with call.waiting("Waiting for a card."):
                free.wait(2 * PATIENCE)
            return Placement("card", None, False, {"CARD": "3"}, lambda: released.append(True))
        return None

    routing = plugin(can_route=lambda node: True, route_node=route_node)
    engine = boot(routing, max_runs=1, disabled={"devices"})
    source = "import os\ndef process(**inputs): return os.environ.get('CARD', 'none')"
    on_card = node("a", source, [], ["a:str"], bare=True, resources={"gpus": 1})
    beside = node("c", "import time\ndef process(): time.sleep(0.2)")  # the last to leave the CPUs
    waiting = submit(engine, beside, on_card, node("b", source, ["a:str"], ["b:str"], bare=True))
    eventually(lambda: engine.history.row(waiting)["status_reason"] == "Waiting for a card.")
    assert run(engine, ONE)["status"] == "ok"
    free.set()
    done = finished(engine, waiting)
    assert (done["result"], released) == ({"a": "3", "b": "none"}, [True])
    assert [record["worker"] for record in done["nodes"]] == ["local", "card", "local"]


def test_without_web_the_engine_is_a_library(boot, tmp_path):
    assert run(boot(disabled={"web"}), ONE, THEN)["result"] == {"x": 1, "y": 2}
    refused = cli("serve", "--port", "0", "--disable", "web", cwd=tmp_path)
    assert (refused.returncode, "Without the plugin `web`" in refused.stderr) == (1, True)


def test_without_node_python_its_nodes_are_refused(serve):
    engine = serve("--disable", "node_python")
    reply = engine.http("POST", f"/runs/flows/{engine.publish('f', [ONE])}")
    assert "the type 'python', which no plugin provides" in reply.json["detail"]


def test_without_devices_a_node_that_requires_one_is_refused(serve):
    engine = serve("--disable", "devices")
    reply = engine.http("POST", f"/runs/flows/{engine.publish('f', [ONE | {'device': 'gpu'}])}")
    assert reply.status == 422 and "requires the device 'gpu'" in reply.json["detail"]
    preferring = ONE | {"device": "gpu", "device_policy": "prefer"}
    assert engine.result(engine.publish("f", [preferring])) == {"x": 1}


def test_without_the_cache_every_node_executes(serve):
    engine = serve("--disable", "cache")
    engine.publish("f", [ONE])
    assert [engine.run("f")["nodes"][0]["status"] for _ in range(2)] == ["ok", "ok"]


def test_without_a_store_only_artifacts_fail(serve):
    engine = serve("--disable", "artifacts_fsspec")
    assert engine.result(engine.publish("f", [ONE])) == {"x": 1}
    saving = engine.single("import fluksio\ndef process(): fluksio.save_artifact(b'x')")
    assert "No plugin stores artifacts" in engine.execute(saving)["status_reason"]
    assert engine.http("PUT", "/artifacts", b"x").status == 503


def test_disabling_an_unknown_plugin_is_refused(tmp_path):
    with pytest.raises(Invalid, match=r"no plugin 'cash' to disable.*node_python"):
        Engine(Settings(tmp_path, disabled=frozenset({"cash"})))
