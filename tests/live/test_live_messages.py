"""What a message wakes, with which values, and what bounds it."""

import math
import time

from harness import GATED, PATIENCE, events_until, eventually, is_alive, node, port, stream
from living import formula, kind

DOUBLE = formula("double", ["x"], "y", "2 * x")
COUNTING = """
import os
calls = 0
def process(x):
    global calls
    calls += 1
    print("saw", x)
    if x == -1:
        raise ValueError("too cold")
    if x == -2:
        os._exit(3)
    return {"calls": calls, "pid": os.getpid()}
"""


def test_a_message_goes_down_a_chain_and_into_other_flows(engine, house):
    first = house([DOUBLE, formula("inc", ["y"], "z", "y + 1")], {"x": None, "offset": 100})
    reads = [f"{first.name}.z", f"{first.name}.offset"]
    second = house([formula("add", reads, "sum", "z + offset")])

    with engine.socket(f"&flow={first.name}") as socket:
        first.post(x=2.0)
        events = events_until(socket, lambda event: event.get("name") == f"{first.name}.z")
    second.reaches(sum=105)

    values = [(e["name"][-1], e["value"], e["run"]) for e in events if "value" in e]
    assert values == [("x", 2, None), ("y", 4, None), ("z", 5, None)]
    listed = {message["name"]: message["value"] for message in engine.client.messages()}
    assert listed[f"{first.name}.z"] == 5 and listed[f"{first.name}.offset"] == 100
    first.post(x=math.nan)
    eventually(lambda: math.isnan(second.value("sum")))


def test_a_socket_may_keep_to_some_messages(engine, house):
    flow = house([DOUBLE], {"x": 1.0})

    with engine.socket(f"&names={flow.name}.y") as socket:
        flow.post(x=2.0)
        *_, first_value = events_until(socket, "message_value")

    assert (first_value["name"], first_value["value"]) == (f"{flow.name}.y", 4)


def test_every_message_is_taken_in_order_and_a_join_never_mixes_two(house):
    slow = formula("slow", ["x"], "a", "__import__('time').sleep(0.002) or x")
    join = formula("join", ["a", "b"], "pair:list", "[a, b]")
    flow = house([join, slow, formula("fast", ["x"], "b", "-x")])

    for x in range(60):
        flow.post(x=x)
    flow.reaches(pair=[59, -59])

    assert flow.history("pair") == [[x, -x] for x in range(60)]


def test_a_node_waits_for_all_inputs_and_only_triggering_ones_wake_it(house):
    quiet = port("limit") | {"trigger": False}
    flow = house([formula("over", ["x", quiet], "over:bool", "x > limit"), DOUBLE])

    flow.post(x=1)
    flow.reaches(y=2)
    flow.post(limit=5, x=7)
    flow.reaches(over=True)
    flow.post(limit=9, x=8)
    flow.reaches(over=False)

    assert flow.history("over") == [True, False]


def test_two_providers_of_a_message_each_wake_its_consumer(house):
    providers = [formula("one", ["x"], "alert", "1"), formula("two", ["x"], "alert", "2")]
    flow = house([*providers, formula("echo", ["alert"], "heard", "alert")])

    flow.post(x=0)

    eventually(lambda: sorted(flow.history("heard")) == [1, 2])


def test_each_yield_wakes_consumers_whole_while_the_node_goes_on(house):
    source = """
    import time, fluksio
    def process(x):
        for n in range(50):
            yield {"a": n, "b": -n}
        fluksio.emit(a=50, b=-50)
        time.sleep(600)
    """
    emitter = node("emitter", source, ["x"], [stream("a"), stream("b")])
    flow = house([emitter, formula("join", ["a", "b"], "pair:list", "[a, b]")])

    flow.post(x=0)
    flow.reaches(pair=[50, -50])

    assert flow.history("pair") == [[n, -n] for n in range(51)]
    assert flow.node("emitter")["status"] == "running"


def test_an_interval_holds_the_last_value_back_for_its_timer(engine, house):
    burst = "def process(go):\n    yield from ({'thin': n, 'x': n} for n in range(20))"
    source = node("burst", burst, ["go"], [stream("thin", interval=1.0), stream("x")])
    flow = house([source, formula("calm", [port("x") | {"interval": 1.0}], "y", "x")])

    flow.post(go=1)
    flow.reaches(thin=19, y=19)

    assert flow.history("x") == list(range(20))
    for name in ("thin", "y"):
        assert flow.history(name)[0] == 0 and len(flow.history(name)) <= 3
    points = engine.client.history(f"{flow.name}.thin")
    assert points[1]["ts"] - points[0]["ts"] > 0.99


def test_a_node_keeps_its_process_through_errors_until_the_flow_is_published_again(house):
    counter = node("count", COUNTING, ["x"], ["calls:int", "pid:int"])
    flow = house([counter, DOUBLE])
    flow.post(x=1)
    flow.reaches(calls=1)
    pid = flow.value("pid")

    flow.post(x=-1)
    assert flow.error("count") == "ValueError: too cold"
    flow.reaches(y=-2)
    assert 'raise ValueError("too cold")' in flow.node("count")["traceback"]
    flow.post(x=2)
    flow.reaches(calls=3, pid=pid)
    eventually(lambda: flow.node("count")["error"] is None)
    assert flow.node("count")["logs"] == "saw 1\nsaw -1\nsaw 2\n"

    flow.publish([counter, formula("double", ["x"], "y", "3 * x")])
    flow.post(x=3)
    flow.reaches(calls=1, y=9)
    eventually(lambda: not is_alive(pid))
    assert flow.history("y") == [2, -2, 4, 9]


def test_a_node_that_dies_hangs_or_cannot_load_stops_nothing_else(house):
    hanging = node("hang", "import time\ndef process(x): time.sleep(600)", ["x"], timeout=0.2)
    broken = [node("typo", "def process(x:", ["x"]), kind("nonesuch", "odd", ["x"])]
    wrong = formula("wrong", ["x"], "n:int", "'many'")
    counter = node("count", COUNTING, ["x"], ["calls:int", "pid:int"])
    flow = house([counter, hanging, wrong, *broken, DOUBLE])

    flow.post(x=-2)
    assert "exited with code 3" in flow.error("count")
    flow.post(x=4)
    flow.reaches(y=8, calls=1)

    assert "timed out" in flow.error("hang")
    assert "SyntaxError" in flow.error("typo") and "no plugin provides" in flow.error("odd")
    assert "takes an int" in flow.error("wrong") and flow.value("n") is None
    refusal = flow.engine.http("POST", f"/flows/{flow.name}/nodes/typo/trigger")
    assert refusal.status == 409 and "SyntaxError" in refusal.json["detail"]


def test_a_feedback_loop_is_cut_and_says_so_unless_it_settles_or_has_a_pace(house):
    endless = house([formula("inc", ["n"], "m", "n + 1"), formula("back", ["m"], "n", "m")])
    settling = house([node("half", "def process(n):\n  if n > 1: return {'n': n // 2}", "n", "n")])
    paced = house([formula("inc", [port("n") | {"interval": 0.001}], "n", "n + 1")])
    ping = house([])
    pong = house([formula("pong", [f"{ping.name}.n"], "m", "n + 1")])
    ping.publish([formula("ping", [f"{pong.name}.m"], "n", "m + 1")])

    for flow in (endless, paced, ping):
        flow.post(n=0)
    settling.post(n=1024)

    assert "feedback loop" in eventually(lambda: endless.node("inc")["notice"])
    assert "feedback loop" in eventually(
        lambda: ping.node("ping")["notice"] or pong.node("pong")["notice"]
    )
    endless.reaches(n=101)
    settling.reaches(n=1)
    eventually(lambda: paced.value("n") > 150)
    assert endless.value("n") == 101 and ping.value("n") <= 102
    assert not settling.node("half")["notice"] and not paced.node("inc")["notice"]


def test_an_interval_beside_a_loop_does_not_keep_it_going(house):
    often = {"interval": 0.0001}
    inc = formula("inc", ["n"], "n", "n + 1")
    watched = house([inc, formula("watch", [port("n") | often], "seen", "n")])
    source = "def process(n): return {'n': n + 1, 'news': n}"
    telling = house([node("inc", source, ["n"], ["n", port("news") | often])])

    for flow in (watched, telling):
        flow.post(n=0)
        assert "feedback loop" in eventually(lambda flow=flow: flow.node("inc")["notice"], 20)
        assert flow.value("n") == 101


def test_a_flood_drops_the_oldest_says_so_and_ends_on_the_newest(house, tmp_path):
    gate = tmp_path / "gate"
    flood = "def process(go):\n    yield from ({'x': n} for n in range(1500))"
    slow = GATED.replace('(gate):\n    print("waiting")', "(x, gate):") + "    return {'y': x}"
    nodes = [node("flood", flood, ["go"], [stream("x")]), node("slow", slow, "x", "y")]
    nodes[1]["params"] = {"gate": str(gate)}
    flow = house(nodes)

    flow.post(go=1)
    flow.reaches(x=1499)
    gate.touch()
    flow.reaches(y=1499)

    state = eventually(lambda: (s := flow.node("slow"))["executions"] + s["dropped"] == 1500 and s)
    assert state["dropped"] in (499, 500) and "oldest were dropped" in state["notice"]
    assert flow.history("x") == flow.history("y") == list(range(500, 1500))


def test_stopping_starting_and_triggering(engine, house):
    flow = house([DOUBLE, kind("inject", "button", provides=["x"], payload=21)])
    trigger = f"/flows/{flow.name}/nodes/double/trigger"
    assert "has no value yet" in engine.http("POST", trigger).json["detail"]
    engine.client.trigger(flow.name, "button")
    flow.reaches(y=42)
    engine.client.trigger(flow.name, "double", x=1)
    flow.reaches(x=21, y=2)

    assert engine.client.stop(flow.name)["active"] is False
    flow.publish([DOUBLE])
    assert engine.client.get_flow(flow.name)["enabled"] is False
    assert flow.node("double")["status"] == "stopped" and flow.value("y") == 2
    assert engine.http("POST", f"/messages/{flow.name}.x", {"value": 1}).status == 409

    assert engine.client.start(flow.name)["active"] is True
    flow.post(x=5)
    flow.reaches(y=10)
    engine.client.delete_flow(flow.name)
    flow.publish([DOUBLE])
    assert flow.state()["values"] == {} and flow.history("y") == []


def test_what_other_flows_sent_while_a_flow_was_off_does_not_wake_it(engine, house):
    source = house([DOUBLE])
    nodes = [formula("echo", [f"{source.name}.x"], "heard", "x")]
    listener = house(nodes)

    engine.client.stop(listener.name)
    source.post(x=1)
    engine.client.start(listener.name)
    source.post(x=2)
    listener.reaches(heard=2)
    engine.publish(listener.name, nodes, mode="batch")
    source.post(x=3)
    listener.publish(nodes)
    source.post(x=4)
    listener.reaches(heard=4)

    assert listener.history("heard") == [2, 4]


def test_bad_messages_are_refused_with_the_cause(engine, house):
    flow, batch = house([DOUBLE]), engine.single("def process(x): pass", inputs={"x": 1.0})

    for name, body, status, cause in [
        (f"{flow.name}.x", {"value": "warm"}, 422, "takes a float, not the str 'warm'"),
        (f"{flow.name}.x", {"value": True}, 422, "takes a float"),
        (f"{flow.name}.x", {"val": 1}, 422, "value"),
        (f"{flow.name}.q", {"value": 1}, 404, f"{flow.name}.x"),
        ("x", {"value": 1}, 404, "<flow>.<message>"),
        ("nowhere.x", {"value": 1}, 404, "no flow 'nowhere'"),
        (f"{batch}.x", {"value": 1}, 404, "batch flow"),
    ]:
        reply = engine.http("POST", f"/messages/{name}", body)
        assert (reply.status, cause in reply.json["detail"]) == (status, True), reply.json
    assert flow.state()["values"] == {}


def test_nothing_that_a_run_computes_reaches_live_state(engine, house):
    flow = house([DOUBLE], {"x": 1.0})
    listener = house([formula("echo", [f"{flow.name}.y"], "heard", "y")])

    assert engine.result(flow.name, x=50) == {"y": 100}
    flow.post(x=2)
    listener.reaches(heard=4)

    assert flow.history("y") == listener.history("heard") == [4]


def test_running_the_draft_leaves_a_live_node_its_globals(engine, house):
    flow = house([node("count", COUNTING, ["x"], ["calls:int", "pid:int"])], {"x": 1.0})
    flow.post(x=1)
    flow.reaches(calls=1)
    engine.client.put_source(flow.name, "count", f"{COUNTING}os.environ['MODE'] = 'draft'")

    run = engine.http("POST", f"/runs/flows/{flow.name}", {"draft": True}).json
    assert engine.client.run(run["id"], wait=PATIENCE)["status"] == "ok"
    flow.post(x=1)

    assert eventually(lambda: (calls := flow.history("calls"))[1:] and calls) == [1, 2]


def test_a_live_node_is_never_cached_and_passes_artifacts(house):
    save = """
    import fluksio, time
    def process(x):
        return {"blob": fluksio.save_artifact(b"%d" % time.time_ns())}
    """
    load = formula(
        "load",
        ["blob:artifact"],
        "text:str",
        "open(__import__('fluksio').load_artifact(blob)).read()",
    )
    flow, before = house([node("save", save, "x", ["blob:artifact"]), load]), time.time_ns()

    flow.post(x=1)
    flow.post(x=1)

    first, second = eventually(lambda: (texts := flow.history("text"))[1:] and texts)
    assert before < int(first) < int(second)


def test_a_quick_node_that_turns_slow_holds_up_no_other(house):
    moody = node("moody", "import time\ndef process(x):\n    time.sleep(600 * (x < 0))", "x")
    flow = house([moody, DOUBLE])
    for x in range(20):
        flow.post(x=x)
        flow.reaches(y=2 * x)

    flow.post(x=-1)
    flow.post(x=-2)

    flow.reaches(y=-4)
    assert flow.node("moody")["status"] == "running"
