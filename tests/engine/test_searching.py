"""A search runs exactly its trials, on one version of the code, whatever happens to them."""

import json
import re
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from fluksio.errors import ApiError
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.settings import Settings
from harness import (
    FLUKSIO,
    PATIENCE,
    Process,
    cli,
    eventually,
    flow,
    heed_interrupts,
    node,
    stream,
    write_files,
)

BOWL = """
    def process(x, n, kind):
        if kind == "broken":
            raise ValueError("diverged")
        return {"y": float("nan") if kind == "nan" else (x - 0.3) ** 2}
"""
# The first `free` trials go through. The others wait for the gate.
COUNTED = """
    import os, time
    def process(x, gate, free):
        with open(gate + ".count", "a") as started:
            started.write("."); started.flush()
            held = started.tell() > free
        while held and not os.path.exists(gate):
            time.sleep(0.01)
        return {"y": x}
"""
# From the fourth on, trials pause halfway to be judged: a bad one until it is stopped.
LEARNER = """
    import os, time
    def process(x, folder):
        number = len(os.listdir(folder))
        bad = number in (3, 5)
        open(f"{folder}/{x}", "w").close()
        for step in range(40):
            yield {"loss": (9 if bad else 1) / (1 + step)}
            if step == 20 and number > 2:
                time.sleep(60 if bad else 0.4)
        return {"score": x}
"""
# Each trial is better than those before it, and the fourth pauses halfway to be judged.
OVERFITTING = """
    import os, time
    def process(x, folder):
        number = len(os.listdir(folder))
        open(f"{folder}/{x}", "w").close()
        for step in range(40):
            yield {"loss": 9 - number + step / 100}
            time.sleep(0.6 * (step == 20 and number == 3))
        return {"score": 9 - number}
"""
PROJECT = """
    import os, time
    from fluksio import Flow, Port, node

    @node(requires=["x"], provides=Port("y", "float"))
    def fit(x):
        while not os.path.exists("gate"):
            time.sleep(0.01)
        return x + %d

    Flow("%s", nodes=[fit], inputs=[Port("x", initial=0.0)])
"""
UNIT = {"x": "uniform(0,1)"}


@pytest.fixture(scope="module")
def bowl(engine):
    inputs = {"x": 0.0, "n:int": 1, "kind:str": "fine"}
    return engine.single(BOWL, ["y"], inputs)


def finished(engine, name, space, **options):
    started = engine.client.search(name, space, **options)
    return engine.client.wait_search(started["id"], PATIENCE)


def gated(engine, folder, free, **options):
    """A search whose trials, after the first few, are all running and wait for `folder/gate`."""
    inputs = {"x": 0.0, "gate:str": str(folder / "gate"), "free:int": free}
    name = engine.single(COUNTED, ["y"], inputs)
    search = engine.client.search(name, UNIT, minimize="y", **options)["id"]
    counter = folder / "gate.count"
    eventually(lambda: counter.exists() and len(counter.read_text()) == free + options["parallel"])
    return search


def statuses(engine, group):
    return Counter(run["status"] for run in engine.client.runs(limit=500, group=group))


def test_a_search_homes_in_and_its_trials_are_a_sweep(engine, bowl):
    space = {"x": "uniform(-10,10)", "n": "log(2,64)"}

    search = finished(engine, bowl, space, minimize="y", trials=30, parallel=1, seed=1)

    runs = engine.client.runs(limit=500, group=search["id"], results=True)[::-1]
    best = min(runs, key=lambda run: run["result"]["y"])
    assert (search["status"], search["counts"], len(runs)) == ("ok", {"ok": 30}, 30)
    assert (search["best"]["run"], search["best"]["value"]) == (best["id"], best["result"]["y"])
    values = [run["result"]["y"] for run in runs]
    assert sorted(values[-10:])[5] < sorted(values[:10])[5] / 2
    assert {(type(run["params"]["n"]), run["seed"]) for run in runs} == {(int, 1)}

    again = finished(engine, bowl, space, minimize="y", trials=30, parallel=1, seed=1)
    assert [trial["value"] for trial in again["history"]] == values
    assert engine.client.run(again["best"]["run"])["nodes"][0]["status"] == "cached"
    assert [found["id"] for found in engine.client.searches(bowl, 2)] == [again["id"], search["id"]]


def test_failed_nan_and_deleted_trials_count_and_are_never_best(engine, bowl):
    space = {"kind": ["fine", "nan", "broken"], "x": "uniform(0.1,0.3,0.2)"}

    search = finished(engine, bowl, space, maximize="y", trials=6, seed=2)

    assert search["counts"] == {"ok": 2, "no_value": 2, "error": 2}
    assert search["best"]["params"] == {"kind": "fine", "x": 0.1}
    engine.client.delete(search["best"]["run"])
    search = engine.client.get_search(search["id"][:10])
    assert (search["best"]["params"]["x"], search["counts"]["deleted"]) == (0.3, 1)


@pytest.mark.embedded
def test_a_search_that_only_fails_gives_up(engine, bowl):
    search = finished(engine, bowl, UNIT, params={"kind": "broken"}, minimize="y", trials=500)

    assert (search["status"], "diverged" in search["status_reason"]) == ("error", True)
    assert 20 <= search["ended"] < 100


def test_a_trial_that_trails_is_pruned_says_so_and_is_not_retried(engine, tmp_path):
    name = engine.single(
        LEARNER, [stream("loss"), "score"], {"x": 0.0, "folder:str": str(tmp_path)}
    )

    search = finished(engine, name, UNIT, maximize="score", prune="loss", trials=6, parallel=1)

    ends = [trial["status"] for trial in search["history"]]
    assert ends == ["ok", "ok", "ok", "pruned", "ok", "pruned"]
    run = engine.client.run(search["history"][3]["run"])
    assert run["status"] == "cancelled"
    assert re.match(r"Pruned after \d+ steps: its best loss was", run["status_reason"])
    assert engine.client.retry_group(search["id"]) == []


@pytest.mark.embedded
def test_a_loss_that_rises_in_every_trial_does_not_get_the_best_one_pruned(engine, tmp_path):
    name = engine.single(
        OVERFITTING, [stream("loss"), "score"], {"x": 0.0, "folder:str": str(tmp_path)}
    )

    search = finished(engine, name, UNIT, minimize="score", prune="loss", trials=4, parallel=1)

    assert (search["counts"], search["best"]["number"]) == ({"ok": 4}, 3)


@pytest.mark.embedded
@pytest.mark.parametrize(
    ("given", "kind"),
    [("uniform(1,8)", int), ("log(1,1e2)", int), ("uniform(0,1)", float), ("log(1.0,8)", float)],
)
def test_a_range_of_an_int_setting_is_whole_if_it_is_written_so(engine, given, kind):
    name = engine.single("def process(k): return {'y': k}", ["y"], params={"k": 1})

    search = finished(engine, name, {"work.k": given}, minimize="y", trials=3)

    assert {type(trial["value"]) for trial in search["history"]} == {kind}


def test_trials_of_a_draft_say_so_keep_to_it_and_take_names_and_tags(engine, name, tmp_path):
    def draft(source):
        inputs = {"x": 0.0, "gate:str": str(tmp_path / "gate"), "free:int": 0}
        engine.client.put_flow(flow(name, [node("work", source, list(inputs), ["y"])], inputs))

    draft(COUNTED)
    flags = ["--minimize=y", "--trials=3", "--parallel=1", "--tag=wide", "--name=first", "--json"]
    started = engine.cli("search", name, "--x=uniform(0,1)", "--draft", "--no-sync", *flags)
    search = json.loads(started.stdout)["id"]
    engine.client.cancel(engine.client.get_search(search)["history"][0]["run"])
    draft(COUNTED.replace('"y": x', '"y": -1'))
    (tmp_path / "gate").touch()

    assert engine.client.wait_search(search, PATIENCE)["best"]["value"] >= 0
    assert len(engine.client.retry_group(search)) == 1
    runs = engine.client.runs(
        group=search, where='tag = "wide" and name = "first" and draft = true'
    )
    assert len(runs) == 4


@pytest.mark.parametrize("cancel", ["cancel_search", "cancel_group"])
def test_a_cancelled_search_adds_no_trial_but_one_cancelled_trial_stops_nothing(
    engine, tmp_path, cancel
):
    search = gated(engine, tmp_path, 0, trials=9, parallel=2)
    first = engine.client.get_search(search)["history"][0]["run"]
    chosen = [first] if cancel == "cancel_search" else ["--where", f'id = "{first}"']
    assert f"cancel --group {search}" in engine.cli("cancel", *chosen).stderr
    eventually(lambda: statuses(engine, search) == {"cancelled": 1, "running": 2})

    getattr(engine.client, cancel)(search)

    assert engine.client.get_search(search)["status"] == "cancelled"
    eventually(lambda: statuses(engine, search) == {"cancelled": 3})


def test_a_killed_engine_goes_on_to_exactly_the_asked_trials(serve, tmp_path):
    first = serve(env={"FLUKSIO_LEASE": "3"})
    search = gated(first, tmp_path, 3, trials=12, parallel=2)
    first.executing.process.kill()
    first.executing.process.wait()
    first.stop()
    (tmp_path / "gate").touch()

    second = serve()
    others = [Process(tmp_path, "executor", env=second.store)] if second.executor else []
    try:
        ended = second.client.wait_search(search, PATIENCE)
    finally:
        for other in others:
            other.started().stop()

    assert ended["counts"] == statuses(second, search) == {"ok": 10, "abandoned": 2}
    assert "retry --group" in ended["notices"][0]
    second.client.retry_group(search)
    eventually(lambda: second.client.get_search(search)["counts"] == {"ok": 12})


FLAKY = """
    import os
    from fluksio import Flow, Port, node

    @node(requires="x", provides="y")
    def work(x):
        assert os.path.exists("mended")
        return x

    Flow(%r, nodes=[work], inputs=[Port("x", initial=0.0)])
"""


@pytest.mark.embedded
@pytest.mark.parametrize("space", [UNIT, {"x": [2, 1, 0]}])
def test_retries_still_count_once_the_failed_attempts_are_deleted(engine, name, tmp_path, space):
    write_files(tmp_path, {"flows.py": FLAKY % name})
    engine.sync(tmp_path)
    search = finished(engine, name, space, minimize="y", trials=3)["id"]
    engine.client.retry_group(search)
    eventually(lambda: statuses(engine, search) == {"error": 6})
    (tmp_path / "mended").touch()
    engine.client.retry_group(search)
    eventually(lambda: statuses(engine, search) == {"error": 6, "ok": 3})
    before = engine.client.get_search(search)

    engine.client.delete_where(f'group_id = "{search}" and status = "error"', 6)

    assert (before["counts"], engine.client.get_search(search)) == ({"ok": 3}, before)


def test_trials_keep_to_the_code_that_the_first_one_read(engine, name, tmp_path):
    write_files(tmp_path, {"flows.py": PROJECT % (0, name)})
    engine.sync(tmp_path)
    write_files(tmp_path, {"flows.py": PROJECT % (10, name)})
    search = engine.client.search(name, UNIT, minimize="y", trials=5, parallel=2)["id"]
    eventually(lambda: statuses(engine, search) == {"running": 2})
    engine.client.cancel(engine.client.get_search(search)["history"][1]["run"])

    write_files(tmp_path, {"flows.py": PROJECT % (-500, name)})
    engine.sync(tmp_path)
    assert "has changed" in engine.client.get_search(search)["notices"][0]
    (tmp_path / "gate").touch()

    history = engine.client.wait_search(search, PATIENCE)["history"]
    assert [trial["value"] // 10 for trial in history if trial["value"]] == [1] * 4
    (retry,) = engine.client.retry_group(search)
    assert engine.client.run(retry["id"], wait=PATIENCE)["result"]["y"] < 0
    ended = engine.client.get_search(search)
    assert (ended["best"]["value"] > 10, "ran other code" in ended["notices"][0]) == (True, True)


@pytest.mark.embedded
@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"space": {}}, "space: Give from 1"),
        ({"space": {"z": "log(1,2)"}}, "no input 'z'"),
        ({"space": {"x": "normal(0,1)"}}, "Write uniform"),
        ({"space": {"x": "log(0,1)"}}, "above 0"),
        ({"space": {"x": "uniform(1,nan)"}}, "must lie between"),
        ({"space": {"x": "uniform(0,1,0)"}}, "STEP must"),
        ({"space": {"x": "int(0,10,3)"}}, "STEP must"),
        ({"space": {"x": "uniform(0,1,1.0000001)"}}, "STEP must"),
        ({"tags": ["a,b"]}, "no comma"),
        ({"space": {"n": "uniform(0.5,9)"}}, "whole numbers"),
        ({"space": {"kind": ["a", 2]}}, "takes a str"),
        ({"params": {"x": 1}}, "both a range and a fixed value"),
        ({"minimize": "loss"}, "no result 'loss'.*It has: y"),
        ({"maximize": "y"}, "either minimize or maximize"),
        ({"prune": "y"}, "no streamed port 'y'"),
        ({"trials": 1001}, "trials"),
    ],
)
def test_a_bad_search_is_refused_before_any_trial(engine, bowl, asked, message):
    before = engine.client.runs(bowl, 1)
    with pytest.raises(ApiError, match=message) as refusal:
        engine.client.search(bowl, **{"space": UNIT, "minimize": "y"} | asked)
    assert (refusal.value.status, engine.client.runs(bowl, 1)) == (422, before)


def test_without_the_extra_the_refusal_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with Engine(Settings(tmp_path, executes="none")) as engine:
        engine.catalog.save("f", flow("f", [node("n", "pass", ["x"], ["y"])], {"x": 0.0}))
        asked = {"space": UNIT, "minimize": "y", "trials": 2, "draft": True}
        with pytest.raises(Invalid, match=r"Install fluksio-core\[search\]"):
            engine.plugins.get_plugin("search").searches.start("f", asked, "")


def test_the_manuals_commands_work_with_no_engine_running(tmp_path):
    page = (Path(__file__).parents[2] / "docs/search.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    write_files(tmp_path, {"tuning.py": blocks["python"], "tuned.yaml": blocks["yaml"]})

    lines = re.findall(r"^fluksio (.*)", page.replace("\\\n", ""), re.MULTILINE)
    done = [cli(*shlex.split(line), cwd=tmp_path) for line in lines]

    assert [each.returncode for each in done] == [0] * 5, [each.stderr for each in done]
    assert re.search(r"\[12/12\].*\nsearch .* ok .*\nbest .* fit.momentum=", done[3].stdout)
    (search,) = json.loads(cli("searches", "--json", cwd=tmp_path).stdout)
    assert (search["params"], search["best"]["value"] < 0.1) == ({"steps": 40}, True)


@pytest.mark.embedded
def test_a_file_holds_ranges_and_ctrl_c_cancels_the_search(engine, tmp_path):
    name = engine.single(COUNTED, ["y"], {"x": 0.0, "gate:str": "", "free:int": 0})
    (tmp_path / "space.yaml").write_text(f"x: log(1e-3, 1)\nfree: [0, -1]\ngate: {tmp_path}/gate")
    words = [FLUKSIO, "search", name, "--params", "space.yaml", "--minimize", "y", "--wait"]

    with subprocess.Popen(
        words,
        cwd=tmp_path,
        env=engine.env,
        stdout=subprocess.PIPE,
        preexec_fn=heed_interrupts,
    ) as command:
        command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert command.wait(PATIENCE) == 130

    (search,) = engine.client.searches(name)
    assert (search["status"], search["space"]["x"]["log"]) == ("cancelled", True)
    assert search["space"]["free"] == {"choices": [0, -1]}
