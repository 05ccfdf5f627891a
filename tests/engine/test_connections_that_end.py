"""A client may leave at any moment, and the engine may stop under a request."""

import http.client
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from flask import request

from embedding import plugin
from fluksio_core.engine import Engine
from fluksio_core.settings import Settings
from fluksio_web import server as server_module
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.app import create_app
from harness import PATIENCE

pytestmark = pytest.mark.embedded
UPGRADE = (
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)
CLOSE_FRAME = b"\x88\x80\0\0\0\0"
TEXT_FRAME = b"\x81\x82\0\0\0\0{}"
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


@pytest.mark.parametrize("path", ["/flows/ws", "/workers/attach", "/events", "/runs"])
def test_clients_that_hang_up_leave_no_fault_in_the_log(serve, path):
    engine = serve(env={"FLUKSIO_MAX_SOCKETS": "900"})
    address, token = urlsplit(engine.url), engine.token
    if "workers" in path:
        token = engine.http("POST", "/workers/tokens", {"name": "box"}).json["token"]
    headers = f"Host: {address.netloc}\r\nAuthorization: Bearer {token}\r\n"
    headers += UPGRADE * path.endswith(("ws", "attach"))

    def visit(number):
        with socket.create_connection((address.hostname, address.port), PATIENCE) as client:
            client.sendall(f"GET /api/v1{path} HTTP/1.1\r\n{headers}\r\n".encode())
            if number % 3:
                assert client.recv(12)[9:] in (b"101", b"200")
                client.sendall(TEXT_FRAME * (number % 3 - 1) + CLOSE_FRAME)
            if number % 2:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(visit, range(300)))

    assert engine.http("GET", "/runs").status == 200
    engine.stop()
    assert engine.log.read_text() == ""


class Stopping:
    """A served engine with a request that is under way until `go` is set."""

    def __init__(self, home):
        arrived, self.go, self.done = (threading.Event() for _ in range(3))

        def web_routes(engine, blueprint):
            @blueprint.post("/slow")
            def slow():
                arrived.set()
                self.go.wait(PATIENCE)
                return engine.fleet.health() | blueprint.read_body(request)

        self.engine = Engine(Settings(home, drain=0), [plugin(web_routes=web_routes)])
        tokens = ApiTokens(self.engine.database)
        app = create_app(self.engine, tokens)
        app.teardown_request(lambda error: self.done.set())
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.server = server_module.Server(app, listener)
        self.engine.start()
        self.server.start()
        self.client = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {tokens.mint('test')}", "Content-Length": "2"}
        self.client.request("POST", "/api/v1/slow", headers=headers)
        assert arrived.wait(PATIENCE)

    def stop(self):
        self.engine.drain()
        self.server.stop()
        self.engine.stop()


def test_a_request_under_way_is_answered_and_an_idle_client_is_not_waited_for(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(server_module, "CLOSING_SECONDS", PATIENCE)
    served = Stopping(tmp_path)
    with closing(served.client), socket.create_connection(served.address, PATIENCE) as idle:
        time.sleep(0.1)
        stopping = threading.Thread(target=served.stop)
        stopping.start()
        assert idle.recv(1) == b""
        served.go.set()
        time.sleep(0.1)
        served.client.send(b"{}")
        stopping.join()

        assert served.client.getresponse().status == 200


def test_a_request_that_outlasts_the_engine_is_no_fault(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(server_module, "CLOSING_SECONDS", 0)
    served = Stopping(tmp_path)
    with closing(served.client):
        served.stop()
        served.go.set()

        assert served.done.wait(PATIENCE)
        assert caplog.text == ""
