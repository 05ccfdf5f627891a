"""What lets one into a webhook or a broker reaches no viewer, no message and no log."""

from types import SimpleNamespace

import pytest
from marshmallow import Schema, fields, validate

from fluksio.sdk.client import Client
from fluksio_core.errors import Invalid
from fluksio_core.flows.model import Flow
from fluksio_core.hooks import hookimpl
from fluksio_live.service import Live
from harness import eventually, flow
from living import kind

pytestmark = pytest.mark.embedded


def test_a_viewer_reads_no_secret_that_was_typed_in(engine, house, name):
    engine.client.put_secret(name, "stored")
    hooks = [
        kind("http", "typed", provides="x", url="/in", secret="hunter2"),
        kind("http", "named", provides="y", secret={"$secret": name}),
    ]
    home = house(hooks)
    broker = kind("mqtt", "broker", host="127.0.0.1", topic="t", username="me", password="hunter3")
    draft = {"name": home.name, "nodes": [*hooks, broker, kind("gone", "odd", key="hunter4")]}
    own = engine.client.put_flow(draft)
    token = engine.http("POST", "/tokens", {"name": name, "role": "viewer"}).json["token"]

    for route in ("", "?sources=true", "/documents", "/state", "/inputs?draft=true"):
        headers = {"Authorization": f"Bearer {token}"}
        reply = engine.http("GET", f"/flows/{home.name}{route}", headers=headers)
        assert reply.status == 200 and b"hunter" not in reply.body, route

    seen = Client(engine.url, token).get_flow(home.name)
    assert [node["params"] for node in seen["definition"]["nodes"]] == [
        {"url": "/in", "secret": "***"},
        {"secret": {"$secret": name}},
        {"host": "127.0.0.1", "topic": "t", "username": "me", "password": "***"},
        {"key": "***"},
    ]
    assert seen["issues"] == own["issues"]
    assert seen["revision"] != own["revision"]  # a digest, against which guesses could be tried
    assert own["definition"]["nodes"][0]["params"]["secret"] == "hunter2"

    home.publish(seen["definition"]["nodes"][:1])
    assert "stands for a hidden value" in home.error("typed")
    assert home.hook("in/***", {"x": 1})[0] == 404


def test_a_webhook_is_never_open_and_its_path_may_be_secret_too(engine, house, name):
    engine.client.put_secret(name, "")
    engine.client.put_secret(f"{name}_path", "hidden")
    home = house(
        [
            kind("http", "blank", provides="x", url="/a", secret={"$secret": name}),
            kind("http", "slash", provides="x", url="/b", secret="/"),
            kind("http", "deep", provides="x", url={"$secret": f"{name}_path"}, secret="s"),
        ]
    )

    statuses = [home.hook(path, {"x": 1})[0] for path in ("a/", "b/", "hidden/s")]

    assert statuses == [404, 404, 200]
    assert "is empty" in home.error("blank") and "is empty" in home.error("slash")


class Login(Schema):
    user = fields.String()
    key = fields.String(
        validate=validate.Length(max=8, error="{input} is too long."), metadata={"secret": True}
    )


class Door:
    """A stranger's kind, which is careless with what it says."""

    name, title, description, has_source = "door", "Door", "", False
    settings = Schema.from_dict({"logins": fields.List(fields.Nested(Login))})()

    @hookimpl
    def node_kinds(self):
        return [self]

    def check(self, flow, node):
        return []

    def open(self, run):
        def listen(node, outlet):
            raise OSError(f"no way in for {node.settings}")

        return SimpleNamespace(listen=listen, close=lambda: None)


def test_a_strangers_kind_marks_its_secrets_and_they_reach_no_message(boot, caplog):
    engine = boot(Door())

    def issues(key, mode):
        door = kind("door", "door", logins=[{"user": "me", "key": key}])
        entry = engine.catalog.save("home", flow("home", [door], mode=mode))
        return [issue.message for issue in engine.checker.issues(Flow(entry.working))]

    assert issues("hunter2222", "live") == ["Node 'door': logins[0].key: *** is too long."]
    assert issues("hunter2", "live") == []
    engine.catalog.publish("home", None)
    error = eventually(lambda: Live(engine).state("home")["nodes"][0]["error"])
    assert "'user': 'me', 'key': '***'" in error and "hunter" not in caplog.text
    with pytest.raises(Invalid, match="a run's flow is open to viewers"):
        engine.checker.require_runnable(engine.catalog.runnable("home", draft=False))
