"""A stranger's plugin, found through its entry point."""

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
    done = engine.execute(engine.publish("f", [ONE, THEN]))
    assert nodes_of(done)["then"]["logs"] == "calling with {'x': 1}\n"


def test_an_installed_plugin_brings_a_verb(installed, tmp_path):
    greeted = cli("greet", "you", cwd=tmp_path, env=environment(**installed))
    assert (greeted.returncode, greeted.stdout) == (3, "hello you\n")
    assert "say hello" in cli("--help", cwd=tmp_path, env=environment(**installed)).stdout


def test_a_plugin_that_fails_to_load_is_named_and_can_be_left_out(serve, installed, tmp_path):
    write_files(tmp_path / "site-packages", {"greeter.py": "import no_such_library"})
    refused = cli("serve", "--port", "0", cwd=tmp_path, env=environment(**installed))
    assert "Plugin 'greeter' failed to load" in refused.stderr
    assert serve("--disable", "greeter", env=installed).http("GET", "/greet/you").status == 404
