"""Schedules, webhooks, MQTT and runs that a live flow submits."""

import os
import queue
import socket
import subprocess
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from fluksio.sdk.client import ApiError
from fluksio_live.kinds.inject import next_moment
from harness import FLUKSIO, GATED, PATIENCE, eventually, flow, printed, write_files
from living import formula, kind
from manual import blocks
from services import Mosquitto

pytestmark = pytest.mark.embedded


def test_an_interval_keeps_its_beat_and_cron_follows_its_time_zone(engine, house):
    hours = [(datetime.now(ZoneInfo("Asia/Tokyo")).hour + n) % 24 for n in (0, 1)]
    every_second = {"cron": f"* * {hours[0]},{hours[1]} * * *"}
    home = house(
        [
            kind("inject", "beat", provides=["x"], payload=1.5, interval=0.05),
            kind("inject", "tokyo", provides=["tokyo"], timezone="Asia/Tokyo", **every_second),
            kind("inject", "utc", provides=["utc"], **every_second),
            kind("inject", "once", provides=["hello:str"], payload="hi", at_start=True),
        ]
    )

    eventually(lambda: len(home.history("tokyo")) >= 2)

    assert set(home.history("x")) == {1.5} and home.history("hello") == ["hi"]
    times = [point["ts"] for point in engine.client.history(f"{home.name}.x")]
    assert 10 <= len(times) <= (times[-1] - times[0]) / 0.05 + 2
    assert all(int(a) < int(b) for a, b in pairwise(home.history("tokyo")))
    assert home.history("utc") == []


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27T12:00+01:00", ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("2027-10-30T12:00+02:00", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
    ],
)
@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
def test_a_daily_schedule_fires_once_on_the_days_when_clocks_change(start, expected, cron):
    settings = {"interval": 0, "cron": cron, "timezone": "Europe/Berlin"}
    moment = datetime.fromisoformat(start).timestamp()

    for text in expected:
        moment = next_moment(settings, 0, moment)
        assert moment == datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (kind("inject", "n", provides="x", cron="every day"), "cron: Wrong number of fields"),
        (kind("inject", "n", provides="x", cron="0 0 30 2 *"), "cron: "),
        (kind("inject", "n", provides="x", cron="* * * * *", interval=1), "not both"),
        (kind("inject", "n", provides="x", timezone="../Mars"), "timezone: Not a time zone"),
        (kind("inject", "n", provides="x", intervall=1), "intervall: Unknown field"),
        (kind("inject", "n", provides="x", payload="warm"), "takes a float"),
        (kind("http", "n", provides="x", url="/in"), "needs a secret"),
        (kind("http", "n", "y", "x", secret="s"), "no inputs"),
        (kind("mqtt", "n", "x", host="127.0.0.1", topic="a/#"), "neither + nor #"),
        (kind("mqtt", "n", provides="x", host="127.0.0.1", topic="a/#/b"), "bad topic"),
        (kind("inject", "n", provides=["x:json"], payload={"$secret": "s"}), "send a secret"),
        (kind("mqtt", "n", provides="x", host="127.0..1", topic="a"), "host: Not a host"),
        (kind("mqtt", "n", provides="x", host="127.0.0.1", topic="a", password="p"), "username"),
        (kind("run", "n", provides="x", flow="train"), "run's id"),
        (kind("run", "n", flow="train", params={"k": {"$secret": "s"}}), "store a secret"),
    ],
)
def test_bad_settings_are_named(engine, name, node, cause):
    saved = engine.client.put_flow({"name": name, "nodes": [node]})

    assert cause in saved["issues"][0]["message"] and saved["issues"][0]["node"] == "n"


def test_each_bad_setting_is_an_issue_of_its_own(engine, name):
    node = kind("mqtt", "n", provides="x", qos=3, topic="a")

    issues = engine.client.put_flow({"name": name, "nodes": [node]})["issues"]

    assert [(issue["code"], issue["port"]) for issue in issues] == [
        ("bad_setting", "host"),
        ("bad_setting", "qos"),
    ]


def test_a_batch_flow_is_never_activated(engine, name):
    nodes = [
        kind("inject", "beat", provides="x", interval=0.001),
        kind("http", "h", provides="y", secret="s"),
    ]
    engine.client.put_flow(flow(name, nodes))
    engine.client.publish(name)

    with pytest.raises(ApiError, match="works only while a flow is live"):
        engine.client.submit(name)
    state = engine.client.state(name)
    assert (state["active"], state["values"]) == (False, {}) and "batch" in state["reason"]
    assert engine.http("POST", f"/flows/{name}/start").status == 404


def test_a_webhook_takes_its_secret_and_typed_fields(engine, house, name):
    home = house(
        [
            kind("http", "sensor", provides=["temp", "room:str"], url="/in", secret="abc"),
            kind("http", "any", provides=["event:record"], url="a/b", secret={"$secret": name}),
            kind("http", "query", provides=["n:int", "code:str"], method="GET", secret="abc"),
            formula("label", ["temp", "room:str"], "label:str", "f'{room} {temp}'"),
        ]
    )

    assert home.hook("in/abc", {"temp": 21.5, "room": "hall", "battery": 3})[0] == 200
    home.reaches(label="hall 21.5")
    assert home.hook("abc?n=3&code=007", method="GET")[0] == 200
    home.reaches(n=3, code="007")
    assert home.node("sensor")["executions"] == 1

    refusals = [home.hook(path, {"temp": 1}) for path in ("in/abd", "in", "out/abc", "a/b/" + name)]
    assert {(status, reply["detail"]) for status, reply in refusals} == {
        (404, refusals[0][1]["detail"])
    }
    assert home.hook("in/abc", {"temp": 1}, method="PUT")[0] == 404
    assert home.hook("in/abc", {"temp": 1, "room": 2}) == (
        422,
        {"detail": "'room' takes a str, not the int 2."},
    )
    assert "temp, room" in home.hook("in/abc", {"tmp": 1})[1]["detail"]
    assert home.history("temp") == [21.5]

    assert "is not set" in home.error("any")
    engine.client.put_secret(name, "hush")
    assert home.hook("a/b/hush", {"kind": "push"})[0] == 200
    home.reaches(event={"kind": "push"})
    eventually(lambda: not home.node("any")["error"])
    engine.client.stop(home.name)
    assert home.hook("in/abc", {"temp": 1})[0] == 409


def test_a_webhook_retrains_a_model_and_runs_do_not_pile_up(engine, house, tmp_path):
    gate = tmp_path / "gate"
    source = GATED.replace("(gate)", "(gate, lr)", 1) + "    return {'score': lr}"
    train = engine.single(source, ["score"], {"gate:str": "", "lr": 0.1})
    settings = {"flow": train, "params": {"gate": str(gate)}, "seed": 7, "max_pending": 2}
    home = house(
        [
            kind("http", "hook", provides=["lr"], secret="s"),
            kind("run", "retrain", ["lr"], ["run:str"], **settings),
        ]
    )

    for lr in (0.2, 0.3, 0.4):
        home.hook("s", {"lr": lr})
    assert "2 of this node's are unfinished" in home.error("retrain")
    gate.touch()

    runs = [engine.client.run(run, wait=PATIENCE) for run in home.history("run")]
    assert [(run["result"]["score"], run["seed"]) for run in runs] == [(0.2, 7), (0.3, 7)]
    assert (runs[0]["cause"], runs[0]["actor"]) == ("live", f"{home.name}.retrain")
    assert len(engine.client.runs(train)) == 2


def test_a_port_of_a_run_node_overrides_a_setting_and_none_is_passed_over(engine, house):
    train = engine.single("def process(k): return {'y': k}", ["y"], params={"k": 1})
    override, idle = {"name": "k", "port": "work.k"}, {"name": "lr", "trigger": False}
    nodes = [kind("run", "good", [override], ["run:str"], flow=train)]
    home = house([*nodes, kind("run", "bad", ["k", idle], flow=train)], {"k": None, "lr": 0.1})

    home.post(k=5)

    run = engine.client.run(eventually(lambda: home.value("run")), wait=PATIENCE)
    assert (run["result"], "has no input lr" in home.error("bad")) == ({"y": 5}, True)


def test_a_post_without_a_body_takes_its_query(house):
    home = house([kind("http", "any", provides=["event:json"], secret="s")])

    assert home.hook("s?temp=5")[0] == 200

    home.reaches(event={"temp": "5"})


def test_running_a_live_flow_neither_deploys_nor_stops_it(engine, name, tmp_path):
    source = f"""
        from fluksio import Flow, Port, node
        @node(requires="x", provides="y")
        def scale(x):
            return 2 * x if x else None
        Flow("{name}", mode="live", nodes=[scale], inputs=Port("x", initial=1.0))
        Flow("other_{name}", nodes=[scale], inputs=Port("x", initial=1.0))
    """
    write_files(tmp_path, {"home.py": source})
    engine.sync(tmp_path)
    edited = source.replace("2 * x", "1000 * x")

    for text in (edited, edited.replace('mode="live", ', "")):
        write_files(tmp_path, {"home.py": text})
        for run in (name, f"other_{name}"):
            assert '"y": 1000.0' in engine.cli("run", run, "--wait", cwd=tmp_path).stdout

    engine.client.post(f"{name}.x", 0)  # None leaves a lone port out
    eventually(lambda: engine.client.state(name)["nodes"][0]["executions"])
    assert engine.client.state(name)["nodes"][0]["error"] is None
    engine.client.post(f"{name}.x", 3)
    assert [p["value"] for p in eventually(lambda: engine.client.history(f"{name}.y"))] == [6]


def test_a_queued_run_of_a_live_flow_keeps_the_draft_that_it_was_sent_with(serve, tmp_path):
    engine = serve("--max-runs", "1")
    gate = tmp_path / "gate"
    printed(engine.start(engine.single(GATED, inputs={"gate:str": str(gate)})), "waiting")
    source = """
        from fluksio import Flow, node, use
        Flow("f", mode="live", nodes=[use(node(provides="y", id="n")(lambda k: k), k=%d)])
    """
    ids = []
    for k in (1, 22):
        write_files(tmp_path / "project", {"home.py": source % k})
        ids.append(engine.cli("run", "f", cwd=tmp_path / "project").stdout.split()[0])

    gate.touch()

    assert [engine.client.run(id, wait=PATIENCE)["result"] for id in ids] == [{"y": 1}, {"y": 22}]


def test_a_flow_in_python_runs_the_code_that_was_synced(serve, tmp_path):
    live = """
        from fluksio import Flow, Port, builtin, node
        @node(requires="x", provides="y")
        def scale(x):
            return 2 * x
        clock = builtin("inject", provides="x", payload=21, at_start=True)
        Flow("home", mode="live", nodes=[clock, scale])
        Flow("train", nodes=[scale], inputs=Port("x", initial=1.0))
    """
    engine, project = serve(), tmp_path / "project"
    write_files(project, {"home.py": live})
    engine.sync(project)
    write_files(project, {"home.py": live.replace("2 * x", "1000 * x")})
    assert engine.cli("run", "train", "--wait", cwd=project).returncode == 0
    engine.stop()

    engine = serve()
    eventually(lambda: engine.client.history("home.y")[1:])
    engine.sync(project)

    points = eventually(lambda: (found := engine.client.history("home.y"))[2:] and found)
    assert [point["value"] for point in points] == [42, 42, 21000]


@pytest.mark.embedded
def test_a_publisher_sends_what_was_waiting_when_its_flow_was_published_again(house):
    def version(port):
        out = kind("mqtt", "out", ["x"], topic="t", retain=True, host="127.0.0.1", port=port)
        return [out, kind("mqtt", "back", provides=["y"], topic="t", host="127.0.0.1", port=port)]

    with Mosquitto() as broker, socket.create_server(("127.0.0.1", 0)) as silent:
        home = house(version(silent.getsockname()[1]))
        home.post(x=1)
        home.post(x=2)

        home.publish(version(broker.port))

        home.reaches(y=2)
        assert home.node("out")["error"] is None


def test_mqtt_subscribes_publishes_and_outlasts_its_broker(house):
    with Mosquitto() as broker:
        heard, device = queue.SimpleQueue(), Client(CallbackAPIVersion.VERSION2)
        device.on_connect = lambda client, *details: client.subscribe("heater")
        device.on_message = lambda client, data, message: heard.put(message.payload)
        device.connect("127.0.0.1", broker.port)
        device.loop_start()
        at = {"host": "127.0.0.1", "port": broker.port}
        home = house(
            [
                kind("mqtt", "sensor", provides=["temp"], topic="rooms/+/temp", **at),
                kind("mqtt", "station", provides=["wind", "sky:str"], topic="weather", **at),
                formula("decide", ["temp"], "heat:str", "'ON' if temp < 20 else 'OFF'"),
                kind("mqtt", "heater", ["heat:str"], topic="heater", retain=True, **at),
            ]
        )

        device.publish("rooms/hall/temp", "18.5", retain=True)
        device.publish("weather", '{"wind": 3, "sky": "grey", "rssi": -60}', retain=True)
        assert heard.get(timeout=PATIENCE) == b"ON"
        home.reaches(temp=18.5, wind=3, sky="grey")
        device.publish("rooms/hall/temp", "warm")
        device.publish("weather", b"\xff")
        assert "takes a float" in home.error("sensor") and "left out" in home.error("station")

        broker.kill()
        eventually(lambda: "cannot be reached" in (home.node("sensor")["error"] or ""))
        broker.start()
        eventually(device.is_connected)
        eventually(
            lambda: (
                device.publish("rooms/attic/temp", '{"temp": 25}', retain=True)
                and home.value("temp") == 25
            )
        )
        assert heard.get(timeout=PATIENCE) == b"OFF"
        assert home.node("sensor")["error"] is None
        device.disconnect()
        device.loop_stop()


def test_the_manual_s_example_heats_the_hall(serve, tmp_path):
    engine, page = serve(), "docs/live.md"
    write_files(tmp_path, {"home.py": "\n".join(blocks(page, "python"))})
    path = f"{Path(FLUKSIO).parent}:{os.environ['PATH']}"
    env = engine.env | {"PATH": path, "no_proxy": "127.0.0.1"}

    subprocess.run(["sh", "-ec", *blocks(page, "sh")], cwd=tmp_path, env=env, check=True)

    eventually(lambda: engine.client.state("home")["values"].get("home.heat", {}).get("value"))
    assert [node["status"] for node in engine.client.state("nightly")["nodes"]] == ["active"] * 2
