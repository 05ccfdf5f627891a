"""Past a limit of docs/limits.md comes a clear refusal, also with little memory."""

import json
import re
import resource

import psutil
import pytest

from harness import Served, flow, node
from manual import text

MIB = 1 << 20
LARGE = "def process(size):\n    return {'text': 'x' * size}"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def chain(length):
    return flow("long", [{"id": f"n{number}"} for number in range(length)])


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """An engine that has 400 MiB to spare, beyond what it holds after one run."""
    engine = Served(tmp_path_factory.mktemp("capped"), env={"MALLOC_ARENA_MAX": "2"})
    engine.flow = engine.single("def process(x): pass", inputs={"x:json": 0})
    engine.result(engine.flow)
    process = psutil.Process(engine.process.pid)
    process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + 400 * MIB,) * 2)
    yield engine
    engine.stop()


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("", lambda: b"[" + b"[]," * (100 * MIB // 3), 413, "32 MiB (FLUKSIO_MAX_MESSAGE_MIB)"),
        ("", lambda: b'{"params": ' + b"[" * (30 * MIB), 422, "64 levels"),
        ("", lambda: {"params": {"x": nested(65)}}, 422, "64 levels"),
        ("/sweep", lambda: {"runs": [{}] * 100_001}, 422, "100000 runs"),
        ("/sweep", lambda: {"runs": [{}] * 3_000_000}, 422, "100000 runs"),
    ],
    ids=["size", "brackets", "nesting", "sweep", "huge sweep"],
)
def test_a_submission_past_a_limit_is_refused(capped, path, body, status, cause):
    refused = capped.http("POST", f"/runs/flows/{capped.flow}{path}", body())

    assert (refused.status, cause in refused.json["detail"]) == (status, True), refused.json
    assert capped.execute(capped.flow, x=nested(64)).status == "ok"


def test_a_flow_and_a_message_past_their_limits_are_refused(capped):
    refused = capped.http("PUT", "/flows/long", chain(500_000))
    run = capped.execute(capped.single(LARGE, ["text:str"], {"size:int": 32 * MIB}))

    assert refused.status == 422 and "5000 (FLUKSIO_MAX_FLOW_NODES)" in refused.json["detail"]
    assert "32 MiB limit of a message" in run["status_reason"]


def test_each_limit_can_be_moved(serve):
    moved = {"MESSAGE_MIB": "40", "NESTING": "100", "SWEEP": "3", "FLOW_NODES": "2"}
    engine = serve(env={f"FLUKSIO_MAX_{name}": value for name, value in moved.items()})
    size = "def process(text, x):\n    return {'length': len(text)}"
    nodes = [
        node("make", LARGE, ["size:int"], ["text:str"]),
        node("size", size, ["text:str", "x:json"], ["length:int"]),
    ]
    name = engine.publish("f", nodes, {"size:int": 1, "x:json": 0}, outputs=["length"])

    assert engine.result(name, size=35 * MIB, x=nested(100)) == {"length": 35 * MIB}
    assert "40 MiB" in engine.execute(name, size=40 * MIB)["status_reason"]
    assert "3 runs" in engine.cli("sweep", name, "--no-sync", "--seed", "1,2,3,4").stderr
    assert engine.http("PUT", "/flows/long", chain(3)).status == 422


def test_the_table_has_each_variable():
    sources = text("fluksio_core/limits.py") + text("plugins/web/fluksio_web/throttle.py")
    variables = re.findall(r'"(FLUKSIO_\w+)"', sources)

    assert variables and [v for v in variables if f"`{v}`" not in text("docs/limits.md")] == []
