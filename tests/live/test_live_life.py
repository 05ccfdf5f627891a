"""Restarts, capacity and workers."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fluksio_core.engine import Engine
from fluksio_core.hooks import hookimpl
from fluksio_core.settings import Settings
from fluksio_live.service import Live
from harness import GATED, eventually, flow, is_alive, node, stream
from living import House, formula, kind

DOUBLE = formula("double", ["x"], "y", "2 * x")
PID = formula("where", ["x"], "pid:int", "__import__('os').getpid()")


@pytest.mark.embedded
def test_values_history_and_the_switch_survive_a_stop_and_a_kill(serve):
    engine = serve()
    home, idle = House(engine, "home", [DOUBLE, PID]), House(engine, "idle", [DOUBLE])
    engine.client.stop("idle")
    home.post(x=1)
    home.post(x=2)
    engine.stop()

    home.engine = idle.engine = engine = serve()
    assert (home.value("y"), home.history("y")) == (4, [2, 4])
    eventually(lambda: home.state()["active"])
    home.post(x=3)
    eventually(lambda: len(home.history("pid")) == 3 and home.history("y") == [2, 4, 6])
    pid = home.value("pid")
    home.post(x=4)
    engine.process.kill()
    engine.process.wait()

    home.engine = idle.engine = engine = serve()
    assert home.value("x") == 4
    eventually(lambda: home.state()["active"], 10)  # without waiting for the lease
    home.post(x=5)
    home.reaches(y=10)
    assert home.history("y") in ([2, 4, 6, 8, 10], [2, 4, 6, 10])
    assert not is_alive(pid) and not idle.state()["enabled"]


STUCK = "__import__('time').sleep(600)"


def test_waiting_calls_go_to_the_newly_published_flow_and_meet_at_a_join(house):
    def version(left):
        join = formula("join", ["a", "b"], "both:json", "[a, b]")
        return [formula("left", ["x"], "a", left), formula("right", ["x"], "b", "-x"), join]

    home = house(version(f"{STUCK} if x else 0"))
    home.post(x=0)
    home.reaches(both=[0, 0])
    for x in range(1, 5):
        home.post(x=x)
    home.reaches(b=-4)
    eventually(lambda: home.node("left")["status"] == "running")

    home.publish(version("10 * x"))
    home.post(x=5)

    home.reaches(both=[50, -5])
    assert home.history("b") == [-x for x in range(6)]
    assert home.history("both") == [[10 * x, -x] for x in (0, 2, 3, 4, 5)]  # 1 was under way


def test_waiting_calls_keep_their_order_and_their_inputs(house):
    counter = "def process(n):\n    for p in range(n): yield {'p': p}\n    return {'p': 100}"

    def version(expression):
        inputs = ["p", {"name": "price", "trigger": False}]
        bill = formula("bill", inputs, "out:json", expression)
        return [node("count", counter, ["n:int"], ["p"]), bill]

    home = house(version(STUCK))
    home.post(price=1, n=3)
    home.reaches(p=100)
    home.post(price=2)
    eventually(lambda: home.node("bill")["status"] == "running")

    home.publish(version("[p, price]"))

    eventually(lambda: len(home.history("out")) == 3)
    assert home.history("out") == [[1, 1], [2, 1], [100, 1]]


@pytest.mark.embedded
@pytest.mark.parametrize(
    "changed",
    [
        formula("work", ["other"], "y", "other"),
        formula("work", [{"name": "x", "interval": 60}], "y", "x"),
        formula("work", ["x"], "y", "x", params={"key": {"$secret": "unset"}}),
    ],
    ids=["rewired", "paced", "out of order"],
)
def test_a_node_that_cannot_take_its_waiting_calls_says_so(house, changed):
    home = house([formula("work", ["x"], "y", STUCK)], {"other": 7})
    for x in range(4):
        home.post(x=x)
    eventually(lambda: home.node("work")["status"] == "running")

    home.publish([changed], {"other": 7})

    eventually(lambda: "were dropped" in home.node("work")["notice"])
    assert (home.node("work")["dropped"], home.history("y")) == (4, [])  # one was under way


@pytest.mark.embedded
def test_what_arrives_during_a_publish_is_called_with_the_values_of_its_time(house):
    pair = formula("pair", ["a", {"name": "k", "trigger": False}], "out:json", "[a, k]")
    beat = kind("inject", "beat", provides=["tick"], interval=0.3)
    home = house([pair, beat, formula("stuck", ["go"], "never", STUCK)])
    home.post(go=1)
    eventually(lambda: home.node("stuck")["status"] == "running")

    with ThreadPoolExecutor(1) as background:
        nodes = [pair, beat, formula("stuck", ["go"], "never", "go")]
        publishing, sent = background.submit(home.publish, nodes), 0
        while not publishing.done():
            home.post(k=sent, a=sent)
            sent += 1
            time.sleep(0.01)

    eventually(lambda: len(home.history("out")) >= sent)
    assert home.history("out") == [[n, n] for n in range(sent)]
    assert len(home.history("tick")) >= 2  # within the second that the stuck call was given
    assert "It was ended" in home.node("stuck")["notice"]


@pytest.mark.embedded
def test_what_was_posted_with_no_host_is_called_with_the_values_of_its_time(serve, tmp_path):
    pair = formula("pair", ["a", {"name": "k", "trigger": False}], "out:json", "[a, k]")
    home = House(serve(), "home", [pair])
    home.post(k=0, a=0)
    home.reaches(out=[0, 0])
    home.engine.stop()
    with Engine(Settings(tmp_path / ".fluksio", executes="none")) as engine:
        live = Live(engine)
        for name, value in [("a", 1), ("k", 1), ("a", 2), ("k", 2)]:
            live.post(f"home.{name}", value)

    home.engine = serve()

    eventually(lambda: len(home.history("out")) == 3)
    assert (home.history("out"), home.value("k")) == ([[0, 0], [1, 0], [2, 1]], 2)


@pytest.mark.embedded
def test_an_interval_holds_through_a_publish_and_a_stop(house):
    def version(interval, sign):
        return [formula("calm", [{"name": "x", "interval": interval}], "y", f"{sign}x")]

    home = house(version(3600, "+"))
    home.post(x=1)
    home.reaches(y=1)
    home.post(x=2)
    home.publish(version(3600, "-"))
    home.post(x=3)
    home.publish(version(0.01, "-"))
    home.reaches(y=-3)
    home.publish(version(3600, "-"))
    home.post(x=4)
    home.engine.client.stop(home.name)

    assert home.history("y") == [1, -3]


@pytest.mark.embedded
def test_a_node_that_listens_for_ever_starts_with_what_was_last_published(house):
    source = "def process(x):\n    yield {'y': x}\n    __import__('time').sleep(600)"

    def version(payload):
        start = kind("inject", "start", provides=["x"], at_start=True, payload=payload)
        return [start, node("listen", source, ["x"], ["y"])]

    home = house(version(1))
    home.reaches(y=1)
    home.engine.client.trigger(home.name, "listen", x=5)

    home.publish(version(2))

    home.reaches(y=2)
    assert (home.history("y"), home.node("listen")["notice"]) == ([1, 2], "")


@pytest.mark.embedded
def test_live_work_and_runs_have_capacities_of_their_own(serve, tmp_path):
    engine, gate = serve("--max-runs", "1", "--max-live", "1"), tmp_path / "gate"
    stuck = engine.start(engine.single(GATED, inputs={"gate:str": str(gate)}))
    eventually(lambda: stuck.refresh().status == "running")
    home = House(engine, "home", [DOUBLE, node("wait", GATED, ["gate:str"])])

    home.post(x=1)
    home.reaches(y=2)
    stuck.cancel()
    home.post(gate=str(gate))
    eventually(lambda: home.node("wait")["status"] == "running")
    home.post(x=2)
    assert engine.result(engine.single("def process(): return {'a': 1}", "a")) == {"a": 1}
    assert home.value("y") == 2
    gate.touch()
    home.reaches(y=4)


def test_a_live_node_keeps_its_runner_on_a_worker(house, agent):
    source = "n = 0\ndef process(x):\n    global n\n    n += 1\n    yield {'n': n}"
    home = house([node("remote", source, ["x"], ["n:int"], device="gpu"), DOUBLE])

    home.post(x=1)
    home.reaches(y=2)
    eventually(lambda: "worker labelled 'gpu'" in home.node("remote")["notice"])
    worker = agent()
    home.post(x=2)
    home.reaches(n=2)
    assert not home.node("remote")["notice"]

    worker.stop()
    home.post(x=3)
    agent(token=worker.token)
    home.reaches(n=1)


@pytest.mark.embedded
def test_crashes_and_publishing_leave_nothing_behind(serve):
    engine = serve()
    crash = node("crash", "import os\ndef process(x): os._exit(1)", ["x"])
    clock = kind("inject", "clock", provides="x", interval=0.02)
    home, process = House(engine, "home", []), psutil.Process(engine.process.pid)

    def holdings_after(rounds):
        for turn in range(rounds):
            home.publish([clock, DOUBLE, crash | {"title": str(turn)}])
            eventually(lambda: home.node("crash")["executions"] >= 3)
        home.publish([])
        return holdings()

    def holdings():
        return process.num_fds(), process.num_threads(), len(engine.descendants())

    before = holdings_after(2)
    holdings_after(10)

    # Pools may grow by a few, but not by one for each round.
    eventually(lambda: all(now < old + 10 for now, old in zip(holdings(), before, strict=True)), 10)


@pytest.mark.embedded
def test_a_call_that_never_ends_does_not_remember_all_that_it_saved(boot):
    calls = []

    class Watcher:
        @hookimpl(optionalhook=True)
        def runner_busy(self, call):
            calls.append(call)

    source = """
    import time, fluksio
    def process(go):
        for n in range(1100):
            yield {"frame": fluksio.save_artifact(b"picture"), "n": n}
        time.sleep(600)
    """
    camera = node("camera", source, ["go"], [stream("frame:image"), stream("n:int")])
    engine, start = boot(Watcher()), kind("inject", "start", provides=["go"], at_start=True)
    engine.catalog.save("home", flow("home", [start, camera], mode="live"))
    engine.catalog.publish("home", None)

    eventually(lambda: Live(engine).snapshot("home").get("home.n", {}).get("value") == 1099)

    assert len(eventually(lambda: calls)[0].saved) == 1000
