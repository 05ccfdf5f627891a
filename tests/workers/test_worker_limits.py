"""What a worker's token opens, and what a misbehaving worker costs."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from agents import SOURCES
from fluksio_core.runtime import runner
from harness import PATIENCE, eventually

HELLO = {"op": "hello", "protocol": runner.PROTOCOL, "agent": "a", "name": "", "labels": ["fake"]}
HELLO |= {"max_parallel": 1, "python": "3.9", "cpus": 1, "gpus": [], "ram_mb": 1}
HELLO |= {"folder": "/w", "scratch": "/w/processes/1"}


@pytest.fixture
def token(engine, name):
    return engine.http("POST", "/workers/tokens", {"name": name}).json["token"]


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def dial(engine, token, path="workers/attach"):
    url = f"ws{engine.url[4:]}/api/v1/{path}"
    return connect(
        url, additional_headers=bearing(token), proxy=None, max_size=None, compression=None
    )


@contextmanager
def pretending(engine, token):
    with dial(engine, token) as socket:
        socket.send(runner.encode(HELLO))
        assert runner.decode(socket.recv(PATIENCE))["op"] == "welcome"
        yield socket
    eventually(lambda: engine.http("GET", "/workers").json == [])


def test_a_worker_token_opens_the_runtime_and_no_other_route(engine, token):
    digest = engine.client.upload(b"somebody else's")["digest"]
    statuses = {}
    for path, methods in engine.http("GET", "/openapi.json").json["paths"].items():
        path = re.sub(r"\{.*?\}", digest, path.removeprefix("/api/v1"))
        for method in methods.keys() - {"parameters"}:
            statuses[method, path] = engine.http(method.upper(), path, None, bearing(token)).status

    del statuses["post", "/session"]  # signing in takes its token in the body
    assert engine.http("POST", "/session", {"token": token}).status == 401
    opened = {path for (_, path), status in statuses.items() if status not in (401, 403)}
    assert opened - {"/workers/attach"} == {"/utils/health-check", "/workers/runtime"}
    runtime = engine.http("GET", "/workers/runtime", headers=bearing(token))
    assert runtime.body == Path(SOURCES, "runner.py").read_bytes()
    for wrong, path in ((token, "flows/ws"), (engine.token, "workers/attach")):
        with pytest.raises(InvalidStatus, match="401"):
            dial(engine, wrong, path)


@pytest.mark.parametrize(
    "body", ["fluksio.load_artifact({!r})", "return {{'out': {!r}}}"], ids=["loading", "naming"]
)
def test_a_call_reaches_only_its_own_artifacts(engine, agent, body):
    agent().attached()
    foreign = engine.client.upload(b"somebody else's")
    source = f"import fluksio\ndef process():\n    {body.format(foreign)}"

    run = engine.execute(engine.single(source, ["out:artifact"], device="gpu"))

    assert run.status == "error" and "given" in run["status_reason"]


def answer(socket, channel, frame):
    socket.send(runner.encode({"op": "frame", "channel": channel, "frame": frame}))


def next_sent(socket, op):
    """Play the agent up to the next frame of this kind for a runner."""
    while True:
        frame = runner.decode(socket.recv(PATIENCE))
        if frame["op"] == "files":
            answer(socket, frame["channel"], {"op": "lacks", "digests": []})
        elif frame["op"] == "send" and frame["frame"]["op"] == op:
            return frame["channel"], frame["frame"]


def test_a_ticket_is_for_one_artifact_in_one_direction(engine, token):
    own, other = (engine.client.upload(content) for content in (b"own", b"other"))
    flow = engine.single("", inputs={"a:artifact": own}, device="fake", cache=False)
    with pretending(engine, token) as socket:
        engine.start(flow)
        channel, _ = next_sent(socket, "call")

        def fetch(method, request, digest, body=None):
            answer(socket, channel, request | {"path": "/w/x"})
            headers = bearing(token) | {
                "Fluksio-Ticket": next_sent(socket, "transfer")[1]["ticket"]
            }
            return engine.http(method, f"/workers/artifacts/{digest}", body, headers)

        load, save = {"op": "load", "digest": own["digest"]}, {"op": "save", "reference": other}
        assert fetch("GET", load, own["digest"]).body == b"own"
        assert fetch("GET", load, other["digest"]).status == 403
        assert fetch("GET", save, other["digest"]).status == 403
        assert fetch("PUT", save, other["digest"], b"forged").status == 422
    assert engine.client.download(other["digest"]) == b"other"


NONSENSE = {
    "text": lambda channel: "hello",
    "noise": lambda channel: b"\xff" * 9,
    "deep": lambda channel: (100_000).to_bytes(4, "big") + b"[" * 100_000,
    "unknown": lambda channel: runner.encode({"op": "reboot"}),
    "mistyped": lambda channel: runner.encode({"op": "log", "channel": 5}),
    "oversized": lambda channel: bytes(runner.MAX_WIRE + 1),
    "bad tape": lambda channel: runner.encode({"op": "tape", "channel": channel}) + b"\x7f" * 24,
    "bad reply": lambda channel: runner.encode(
        {"op": "frame", "channel": channel, "frame": {"op": "done", "tidy": True, "reports": {}}}
    ),
}


@pytest.mark.parametrize("message", NONSENSE.values(), ids=NONSENSE)
def test_a_malformed_frame_costs_that_worker_its_connection(engine, token, message):
    with pretending(engine, token) as socket:
        run = engine.start(engine.single("", device="fake", cache=False))
        channel, _ = next_sent(socket, "call")

        with pytest.raises(ConnectionClosed):
            socket.send(message(channel))
            for _ in range(8):  # it would be dropped for silence only after ten beats
                socket.recv(PATIENCE)

    assert run.wait().status == "error" and "engine failed" not in run["status_reason"]
    assert engine.result(engine.single("def process():\n    return {'y': 1}", ["y"])) == {"y": 1}
