"""Each hook has a contract, a row in the manual, and a test in which a plugin uses it.

Those that are not used here are in test_plugin_hooks.py and test_installed_plugins.py.
"""

import ast
import os
import re
import threading
from types import SimpleNamespace

import pytest
from sqlalchemy import Column, MetaData, Table, Text, select

from embedding import finished, plugin, run, submit, web
from fluksio_core.errors import Invalid
from fluksio_core.flows.model import Flow
from fluksio_core.interfaces import HERE, Tables
from fluksio_core.plugins import load_plugins
from harness import PATIENCE, eventually, flow, node, stream
from manual import text

ONE = node("work", "def process(k=1): return {'x': k}", provides=["x"])
HOOKS = {name: hook.spec for name, hook in vars(load_plugins().hook).items() if hook.has_spec()}
TESTS = (__file__, "tests/engine/test_plugin_hooks.py", "tests/engine/test_installed_plugins.py")


def implemented_in_tests():
    for source in map(text, TESTS):
        for found in ast.walk(ast.parse(source)):
            if isinstance(found, ast.Call) and ast.unparse(found.func) == "plugin":
                yield from (keyword.arg for keyword in found.keywords)
        yield from re.findall(r"@hookimpl.*\n *def (\w+)", source)


def test_each_hook_is_documented_and_tested():
    assert [name for name, spec in HOOKS.items() if not spec.function.__doc__] == []
    assert [name for name in HOOKS if f"`{name}`" not in text("docs/plugins.md")] == []
    assert HOOKS.keys() - set(implemented_in_tests()) == set()


def test_a_plugin_has_tables_and_writes_with_a_run(boot, tmp_path):
    metadata = MetaData()
    notes = Table("notes", metadata, Column("run_id", Text, primary_key=True))
    engine = boot(
        plugin(
            tables=lambda: Tables("notes", metadata, tmp_path, head="notes_1"),
            node_finished=lambda call: call.run.recorder.put(notes, {"run_id": call.run.id}),
        )
    )

    done = run(engine, ONE)

    assert engine.database.all(select(notes)) == [{"run_id": done["id"]}]


def test_a_plugin_hears_what_is_published_or_deleted_and_no_draft(boot):
    heard = []
    catalog = boot(plugin(flow_changed=lambda name: heard.append(name))).catalog

    catalog.save("f", flow("f", [ONE]))
    assert heard == []
    catalog.publish("f", None)
    catalog.publish("f", None)
    assert heard == ["f"]
    catalog.delete("f")
    assert heard == ["f", "f"]


def test_a_plugin_takes_on_a_parameter_and_changes_the_flow_by_it(boot):
    def scale(run):
        nodes = [n | {"params": {"k": run.params["scale"]}} for n in run.flow.document["nodes"]]
        run.flow = Flow(run.flow.document | {"nodes": nodes})

    engine = boot(plugin(accept_param=lambda name: name == "scale" or None, run_starting=scale))

    assert run(engine, ONE, scale=7)["result"] == {"x": 7}
    with pytest.raises(Invalid, match="no input 'other'"):
        run(engine, ONE, other=1)


def test_a_plugin_holds_a_run_locates_its_node_and_hears_it_wait_and_leave(boot):
    powered, heard = threading.Event(), []

    def route(call):
        with call.waiting("Warming up."):
            return HERE

    engine = boot(
        plugin(
            can_route=lambda: True,
            hold_run=lambda: None if powered.is_set() else "The quantum is off.",
            locate_node=lambda call: heard.append("located"),
            route_node=route,
            node_waiting=lambda call: heard.append("waiting"),
            node_starting=lambda placement: heard.append(placement.worker),
            run_left=lambda run_id: heard.append(run_id),
        ),
        disabled=frozenset(["devices"]),
    )

    first = submit(engine, ONE | {"device": "quantum"})
    assert engine.control.wait(first, 0.2)["status_reason"] == "The quantum is off."
    powered.set()
    engine.executor.reconsider()
    assert finished(engine, first)["status"] == "ok"
    eventually(lambda: heard == ["waiting", "local", first])
    again = web(engine).post("/api/v1/runs/flows/f", buffered=True).json["id"]
    assert finished(engine, again)["nodes"][0]["status"] == "cached" and "located" in heard


def test_a_plugin_adds_to_a_flow_s_description(boot):
    engine = boot(plugin(web_flow_details=lambda name: {"owner": name.upper()}))
    run(engine, ONE)

    assert web(engine).get("/api/v1/flows/f").json["owner"] == "F"


def test_a_plugin_answers_filters(boot):
    chosen = []
    queries = SimpleNamespace(
        page=lambda *arguments, **options: chosen, annotate=lambda runs, **options: None
    )
    engine = boot(plugin(web_queries=lambda: queries), disabled=frozenset(["query"]))
    chosen.append(run(engine, ONE)["id"])
    run(engine, ONE)

    assert [row["id"] for row in web(engine).get("/api/v1/runs?where=mine").json] == chosen


def test_a_plugin_hears_which_process_is_busy(boot):
    source = "import os, time\ndef process():\n    time.sleep(1)\n    return {'pid': os.getpid()}"
    heard = []
    engine = boot(plugin(runner_busy=lambda pid: heard.append(pid)))

    assert [run(engine, node("slow", source, [], ["pid:int"]))["result"]["pid"]] == heard
    assert heard != [os.getpid()]


def test_a_plugin_hears_of_a_checkpoint_and_hands_emissions_to_the_resumed_run(boot):
    source = """
    import fluksio
    def process():
        if not fluksio.load_checkpoint():
            yield {"word": "first"}
            fluksio.save_checkpoint(b"state")
            raise MemoryError
        yield {"word": "second"}
    """
    moved, emitted = [], []
    engine = boot(
        plugin(
            artifact_moved=lambda request: moved.append((request["plugin"], request["op"])),
            kept_emissions=lambda message: [(1.0, f"kept {message}")],
            node_emitted=lambda step, values: emitted.append((step, values)),
        )
    )
    failed = run(engine, node("talk", source, [], [stream("word:str")]))

    resumed = web(engine).post(f"/api/v1/runs/{failed['id']}/resume").json

    assert engine.control.wait(resumed["id"], PATIENCE)["status"] == "ok"
    assert moved == [("checkpoints", "save"), ("checkpoints", "load")]
    assert emitted == [(0, ["first"]), (0, ["kept word"]), (1, ["second"])]


def test_a_plugin_says_whether_a_finished_node_stands_in_a_resumed_run(boot):
    changes = ["", "the moon has changed"]
    engine = boot(
        plugin(
            kept_dependencies=lambda node: {"of": node},
            dependencies_changed=lambda kept: changes.pop(0) if kept == {"of": "f.work"} else None,
        )
    )
    done = run(engine, ONE)
    statuses = []
    for _ in range(2):
        again = web(engine).post(f"/api/v1/runs/{done['id']}/resume").json
        statuses.append(finished(engine, again["id"])["nodes"][0]["status"])

    assert statuses == ["cached", "ok"]


def test_a_plugin_says_what_a_run_depended_on(boot):
    seen = {"f.work": [["tree", "north", None]]}
    engine = boot(plugin(run_dependencies=lambda: seen))

    shown = web(engine).get(f"/api/v1/runs/{run(engine, ONE)['id']}/provenance")

    assert shown.json["data"] == ["north/"]
