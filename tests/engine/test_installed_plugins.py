"""A stranger's plugin, found through its entry point."""

import json
import re

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from harness import (
    PATIENCE,
    cli,
    environment,
    node,
    nodes_of,
    write_files,
)

ONE = node("work", "def process(): return {'x': 1}", provides=["x"])
THEN = node("then", "def process(x): return {'y': x + 1}", ["x"], ["y"])


GREETER = {
    "greeter-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n",
    "greeter-1.dist-info/entry_points.txt": "[fluksio.plugins]\ngreeter = greeter\n",
    "announcing.py": "def before_call(call): print('calling with', call['arguments'])",
    "greeter.py": """
        import sys
        from pathlib import Path
        from fluksio_core.errors import Conflict
        from fluksio_core.hooks import hookimpl, hookspec
        from fluksio_core.interfaces import Verb

        class Hooks:
            @hookspec(firstresult=True)
            def greeting(self, who): ...

        @hookimpl
        def add_hooks(manager):
            manager.add_hookspecs(Hooks)

        @hookimpl(optionalhook=True)
        def greeting(who):
            return f"hello {who}"

        @hookimpl
        def cli_verbs():
            add_arguments = lambda parser: parser.add_argument("who")
            run = lambda arguments: print(greeting(arguments.who)) or 3
            return [Verb("greet", "say hello", add_arguments, run)]

        @hookimpl(optionalhook=True)
        def web_snapshot(flow):
            return {"greeter.mood": {"value": "cheerful", "ts": None}}

        @hookimpl(optionalhook=True)
        def runner_extensions():
            return ["announcing"]

        @hookimpl(optionalhook=True)
        def web_routes(engine, blueprint):
            @blueprint.get("/greet/<who>")
            def greet(who):
                if who == "nobody":
                    raise Conflict("Name somebody.")
                return {"text": engine.hook.greeting(who=who)}

            @blueprint.socket("/greetings")
            def greetings(connection):
                connection.send(greeting(connection.receive()))
    """,
}


@pytest.fixture
def installed(tmp_path):
    write_files(tmp_path / "site-packages", GREETER)
    return {"PYTHONPATH": str(tmp_path / "site-packages")}


def test_an_installed_plugin_brings_hooks_routes_sockets_and_extensions(serve, installed):
    engine = serve(env=installed)
    assert engine.http("GET", "/greet/you").json == {"text": "hello you"}
    refused = engine.http("GET", "/greet/nobody")
    assert (refused.status, refused.json) == (409, {"detail": "Name somebody."})
    assert engine.http("GET", "/greet/you", headers={"Authorization": ""}).status == 401
    assert "/api/v1/greet/{who}" in engine.http("GET", "/openapi.json").json["paths"]
    address = f"ws{engine.url.removeprefix('http')}/api/v1/greetings"
    with pytest.raises(InvalidStatus, match="401"):
        connect(address, proxy=None)
    with connect(f"{address}?token={engine.token}", proxy=None) as socket:
        socket.send("all")
        assert socket.recv(PATIENCE) == "hello all"
    with connect(
        f"{address.replace('greetings', 'flows/ws')}?token={engine.token}", proxy=None
    ) as socket:
        assert json.loads(socket.recv(PATIENCE))["values"]["greeter.mood"]["value"] == "cheerful"
    done = engine.execute(engine.publish("f", [ONE, THEN]))
    assert nodes_of(done)["then"]["logs"] == "calling with {'x': 1}\n"


def test_an_installed_plugin_brings_a_verb(installed, tmp_path):
    greeted = cli("greet", "you", cwd=tmp_path, env=environment(**installed))
    assert (greeted.returncode, greeted.stdout) == (3, "hello you\n")
    assert "say hello" in cli("--help", cwd=tmp_path, env=environment(**installed)).stdout


KIND = """
from marshmallow import Schema
class Kind:
    name = title = description = has_source = check = open = "some"
"""


@pytest.mark.embedded
@pytest.mark.parametrize("verbs", ["1 / 0", "Verb('a', '', id, id)", "[Verb('runs', '', id, id)]"])
def test_a_plugin_whose_verbs_are_broken_is_named(installed, tmp_path, verbs):
    imports = "from fluksio_core.hooks import hookimpl\nfrom fluksio_core.interfaces import Verb"
    source = f"{imports}\n@hookimpl\ndef cli_verbs(): return {verbs}"
    write_files(tmp_path / "site-packages", {"greeter.py": source})

    refused = cli("gc", cwd=tmp_path, env=environment(**installed))
    left_out = cli("gc", cwd=tmp_path, env=environment(**installed, FLUKSIO_DISABLE="greeter"))

    assert "Plugin 'greeter' failed" in refused.stderr and "Traceback" not in refused.stderr
    assert left_out.returncode == 0


@pytest.mark.embedded
@pytest.mark.parametrize(
    "fault",
    [
        "import no_such_library",
        "@hookimpl\ndef engine_startd(): pass",
        "@hookimpl\ndef engine_started(enigne): pass",
        "@hookimpl\ndef node_kinds(): 1 / 0",
        "raise SystemExit",
        "@hookimpl\ndef node_kinds(): return object()",
        f"{KIND}del Kind.title\n@hookimpl\ndef node_kinds(): return [Kind()]",
        f"{KIND}Kind.settings = Schema\n@hookimpl\ndef node_kinds(): return [Kind()]",
        "@hookimpl\ndef engine_started(): 1 / 0",
        "@hookimpl(optionalhook=True)\ndef web_routes(): 1 / 0",
    ],
)
def test_a_broken_plugin_is_named_at_start_up(installed, tmp_path, fault):
    source = f"from fluksio_core.hooks import hookimpl\n{fault}"
    write_files(tmp_path / "site-packages", {"greeter.py": source})

    refused = cli("serve", "--port", "0", cwd=tmp_path, env=environment(**installed))

    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "Plugin 'greeter' failed to load" in refused.stderr


@pytest.mark.embedded
def test_a_broken_plugin_can_be_left_out_and_is_listed_so(serve, installed, tmp_path):
    write_files(tmp_path / "site-packages", {"greeter.py": "import no_such_library"})

    listed = serve("--disable", "greeter", env=installed).cli("plugins").stdout

    assert re.search(r"greeter +greeter 1 +\(disabled\)", listed)
    assert re.search(r"cache +fluksio-core .* restore_node", listed)
