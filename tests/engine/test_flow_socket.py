"""The flow socket, as a browser or a script hears it."""

import json

import pytest
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect

from harness import GATED, PATIENCE, events_until, node, printed, stream

EMPTY = "def process(): pass"


def test_the_first_message_is_a_snapshot(engine):
    address = f"ws{engine.url.removeprefix('http')}/api/v1/flows/ws"
    headers = {"Authorization": f"Bearer {engine.token}"}
    with connect(address, additional_headers=headers, proxy=None) as socket:
        snapshot = json.loads(socket.recv(PATIENCE))
    assert (snapshot["type"], snapshot["values"]) == ("snapshot", {})
    assert socket.close_code == 1000


def test_a_run_is_told_in_order_and_in_the_documented_shapes(engine):
    source = """
        def process():
            print("hello")
            yield {"loss": float("nan")}
            return {"score": 2.0}
    """
    flow = engine.single(source, [stream("loss"), "score"])
    with engine.socket() as socket:
        run = engine.execute(flow)
        events = events_until(socket, "run_finished")
    work = {"node": f"{flow}.work"}
    expected = [
        {"type": "run_started", "status": "running", "group": None},
        {"type": "node_started", **work},
        {"type": "node_log", "text": "hello\n", **work},
        {"type": "message_value", "name": f"{flow}.loss", "value": "NaN", "step": 0},
        {"type": "message_value", "name": f"{flow}.score", "value": 2.0, "step": None},
        {"type": "node_executed", **work},
        {"type": "run_finished", "status": "ok", "group": None},
    ]
    for event, wanted in zip(events, expected, strict=True):
        assert event.items() >= (wanted | {"flow": flow, "run": run.id}).items()
        assert isinstance(event["ts"], float)


def test_a_failure_is_told_with_its_sweep(engine):
    flow = engine.single("def process(): 1 / 0")
    with engine.socket(f"&flow={flow}") as socket:
        (run,) = engine.client.sweep(flow, [{}])
        *_, failed, finished = events_until(socket, "run_finished")
    assert (failed["type"], failed["error"]) == (
        "node_error",
        "ZeroDivisionError: division by zero",
    )
    assert (finished["status"], finished["group"]) == ("error", run["group_id"])


def test_a_secret_that_nodes_hand_on_reaches_no_listener(engine, name):
    engine.client.put_secret(name, "hunter2")
    source = """
        def process(key):
            yield {"news": f"signed in with {key}"}
            return {"login": {"headers": [f"Bearer {key}"], "tries": 1}}
    """
    secret = {"key": {"$secret": name}}
    sign_in = node("sign_in", source, [], [stream("news:str"), "login:json"], params=secret)
    fetch = "def process(login): return {'size': len(login['headers'][0])}"
    engine.publish(
        name, [sign_in, node("fetch", fetch, ["login:json"], ["size"])], outputs=["size"]
    )
    with engine.socket(f"&flow={name}") as socket:
        engine.execute(name)
        events = events_until(socket, "run_finished")
    assert [event["value"] for event in events if event["type"] == "message_value"] == [
        "signed in with ***",
        {"headers": ["Bearer ***"], "tries": 1},
        len("Bearer hunter2"),
    ]


def test_a_client_subscribes_to_a_flow_or_to_runs(engine, tmp_path):
    wanted, other = engine.single(EMPTY), engine.single(GATED, inputs={"gate:str": ""})
    with engine.socket() as socket:
        socket.send(json.dumps({"type": "subscribe", "flow": wanted}))
        events_until(socket, "subscribed")
        gated = engine.start(other, gate=str(tmp_path / "gate"))
        printed(gated, "waiting")
        engine.execute(wanted)
        assert {event["flow"] for event in events_until(socket, "run_finished")} == {wanted}
        socket.send(json.dumps({"type": "subscribe", "runs": [gated.id]}))
        events_until(socket, "subscribed")
        engine.execute(wanted)
        (tmp_path / "gate").touch()
        assert {event["run"] for event in events_until(socket, "run_finished")} == {gated.id}


@pytest.mark.parametrize("message", ["{", "[]", b"\xff", '{"runs": 3}', '{"type": "cancel"}'])
def test_an_odd_message_is_answered_and_the_socket_stays_open(engine, message):
    with engine.socket("&flow=none") as socket:
        socket.send(message)
        assert json.loads(socket.recv(PATIENCE))["type"] == "error"
        socket.send('{"type": "subscribe"}')
        assert json.loads(socket.recv(PATIENCE))["type"] == "subscribed"


def test_a_stalled_client_slows_no_run_and_learns_of_the_gap(engine):
    source = "def process():\n    for step in range(1_000_000): yield {'loss': 0.5}"
    flow = engine.single(source, [stream("loss")])
    with engine.socket(f"&flow={flow}", max_queue=1, compression=None) as socket:
        run = engine.execute(flow)
        assert len(engine.client.metrics(run.id, stride=1000)) == 1000
        kinds = set()
        events_until(socket, lambda e: kinds.add(e["type"]) or kinds >= {"gap", "run_finished"})
    assert run.status == "ok"


def test_a_stopping_engine_tells_of_the_runs_it_ends_and_closes_cleanly(serve):
    engine = serve()
    run = engine.start(engine.single(GATED, inputs={"gate:str": "never"}))
    printed(run, "waiting")
    with engine.socket() as socket:
        engine.stop()
        assert events_until(socket, "run_finished")[-1]["status"] == "abandoned"
        with pytest.raises(ConnectionClosedOK):
            socket.recv(PATIENCE)
