"""Our own plugins, put through the suites that plugin authors get."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from paho.mqtt import publish

from fluksio.testing.kinds import LiveKindContract, NodeKindContract, eventually
from fluksio.testing.stores import CollectableStoreContract
from fluksio.testing.transports import TransportContract
from fluksio_artifacts_fsspec.store import FsspecStore
from fluksio_core.transport import InProcessTransport
from fluksio_transport_redis.streams import StreamsTransport
from harness import flow, node
from living import kind
from services import Mosquitto


class TestLocalStore(CollectableStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return FsspecStore(str(tmp_path / "store"))


class TestS3Store(CollectableStoreContract):
    @pytest.fixture
    def store(self, new_services, monkeypatch):
        variables = new_services()
        for name in (name for name in variables if name.startswith("AWS_")):
            monkeypatch.setenv(name, variables[name])
        return FsspecStore(variables["FLUKSIO_ARTIFACTS"])


class TestInProcess(TransportContract):
    @pytest.fixture
    def transports(self):
        return (InProcessTransport(),) * 2


class TestRedisStreams(TransportContract):
    @pytest.fixture
    def transports(self, new_services):
        url = new_services()["FLUKSIO_BROKER"]
        with closing(StreamsTransport(url)) as one, closing(StreamsTransport(url)) as other:
            yield one, other


class TestPython(NodeKindContract):
    node = node(
        "double",
        "def process(x, by): return {'y': by * x}",
        "x",
        "y",
        type="python",
        params={"by": 2},
    )
    inputs, outputs = {"x": 21.0}, {"y": 42.0}
    failing = {"params": {"by": None}}
    endless = {"source": "import time\ndef process(x, by): time.sleep(600)"}


class TestInject(LiveKindContract):
    node = kind("inject", "clock", provides="x", payload=1.5, cron="0 3 * * *", timezone="UTC")
    outputs = {"x": 1.5}


class TestWebhook(LiveKindContract):
    node = kind("http", "hook", provides="x", url="/in", method="PUT", secret="s")
    outputs = {"x": 1.5}

    def provoke(self, client, flow):
        with closing(HTTPConnection(urlsplit(client.url).netloc)) as connection:
            connection.request("PUT", f"/hooks/{flow}/in/s", json.dumps(self.outputs))
            assert connection.getresponse().status == 200


class TestMqtt(LiveKindContract):
    outputs = {"x": 1.5}

    @pytest.fixture(autouse=True)
    def broker(self):
        with Mosquitto() as broker:
            self.node = kind(
                "mqtt", "in", provides="x", host="127.0.0.1", port=broker.port, topic="t"
            )
            yield

    def provoke(self, client, flow):
        publish.single("t", "1.5", hostname="127.0.0.1", port=self.node["params"]["port"])


class TestRun(LiveKindContract):
    node = kind("run", "submit", flow="trained", params={}, seed=1)
    outputs = {}

    def provoke(self, client, live_flow):
        client.put_flow(flow("trained", []))
        client.publish("trained")
        before = len(client.runs("trained"))
        super().provoke(client, live_flow)
        eventually(lambda: len(client.runs("trained")) > before)
