"""A real engine in a process of its own, and short ways to describe flows for it."""

import http.client
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from websockets.sync.client import connect

from fluksio.sdk.client import Client

FLUKSIO = str(Path(sys.executable).with_name("fluksio"))
PATIENCE = 60
# A node that goes on until the file that its input `gate` names exists.
GATED = """
import os, time
def process(gate):
    print("waiting")
    while not os.path.exists(gate):
        time.sleep(0.01)
"""


def environment(**extra):
    """The tests' own environment, without any Fluksio settings of whoever runs them."""
    return {k: v for k, v in os.environ.items() if not k.startswith("FLUKSIO_")} | extra


def eventually(condition, seconds=PATIENCE):
    started = time.monotonic()
    while not (outcome := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never came true"
        time.sleep(min(0.01 + waited / 20, 0.05))  # asking takes CPU time from what is awaited
    return outcome


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def heed_interrupts():
    """A `preexec_fn`, since a shell leaves Ctrl-C ignored in what it runs in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def port(spec):
    """A port from "name", "name:dtype" or a dict."""
    if isinstance(spec, dict):
        return spec
    name, _, dtype = spec.partition(":")
    return {"name": name, "dtype": dtype or "float"}


def stream(spec, **details):
    return port(spec) | {"stream": True} | details


def node(id, source, requires=(), provides=(), **details):
    ports = {"requires": list(map(port, requires)), "provides": list(map(port, provides))}
    return {"id": id, "source": textwrap.dedent(source), **ports, **details}


def flow(name, nodes, inputs=None, **details):
    """A batch flow. `inputs` maps ports to their initial values."""
    declared = [{"spec": port(spec), "initial": value} for spec, value in (inputs or {}).items()]
    return {"name": name, "mode": "batch", "nodes": nodes, "inputs": declared, **details}


def nodes_of(run):
    return {record["node"].partition(".")[2]: record for record in run["nodes"]}


def logs_of(run):
    """What a run's nodes have printed so far."""
    return "".join(record["logs"] for record in run.refresh()["nodes"])


def printed(run, text):
    """Wait until a run has printed something, and return its logs."""
    return eventually(lambda: text in (logs := logs_of(run)) and logs)


def values_of(run, name=""):
    return [point["value"] for point in run.metrics(name)]


@contextmanager
def listening(address, **options):
    with connect(address, proxy=None, max_size=None, **options) as socket:
        assert json.loads(socket.recv(PATIENCE))["type"] == "snapshot"
        yield socket


def events_until(socket, last):
    """The socket's events, out of their batches, up to one that is `last` or has that type."""
    events = []
    while True:
        message = json.loads(socket.recv(PATIENCE))
        for event in message["events"] if message["type"] == "batch" else [message]:
            events.append(event)
            if last(event) if callable(last) else event["type"] == last:
                return events


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.body, parse_constant=refuse)


class Process:
    """A `fluksio` process that has announced its start."""

    def __init__(self, folder, *words, env=None, program=FLUKSIO):
        folder.mkdir(exist_ok=True)
        self.log = folder / "engine.log"
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [program, *words],
                cwd=folder,
                env=environment(FLUKSIO_GRACE="2", FLUKSIO_DRAIN="0") | (env or {}),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def started(self):
        assert self.process.stdout.readline(), self.log.read_text()
        return self

    def descendants(self):
        return [child.pid for child in psutil.Process(self.process.pid).children(recursive=True)]

    def stop(self):
        """Stop it, and fail if it leaves a process behind or logged a fault."""
        if self.process.poll() is None:
            descendants = self.descendants()
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log.read_text()
            eventually(lambda: not any(map(is_alive, descendants)), 10)
        self.process.stdout.close()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


class Served(Process):
    """`fluksio serve` in `folder`. With a broker it is a web process, beside an executor."""

    def __init__(self, folder, *flags, env=None, executor=True):
        self.folder, self.home = folder, folder / ".fluksio"
        self.store = {
            name: v for name, v in (env or {}).items() if name.startswith(("FLUKSIO_", "AWS_"))
        }
        apart = "FLUKSIO_BROKER" in self.store
        self.executor = Process(folder, "executor", *flags, env=env) if apart and executor else None
        web = ["--no-executor"] * apart
        super().__init__(folder, "serve", *web, *flags, env={"FLUKSIO_PORT": "0"} | (env or {}))
        for process in filter(None, (self, self.executor)):
            process.started()
        address = json.loads((self.home / "client.json").read_text())
        self.url, self.token = address["url"], address["token"]
        self.client = Client(self.url, self.token)
        self.env = environment(FLUKSIO_URL=self.url, FLUKSIO_TOKEN=self.token)

    def http(self, method, path, body=None, headers=None):
        """A request as curl would make it. A body that is not bytes is sent as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)
        try:
            with suppress(ConnectionError):  # a refusal can come before the body is sent
                connection.request(method, f"/api/v1{path}", data, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def publish(self, *arguments, **details):
        """Publish `flow(...)`, and return its name."""
        document = flow(*arguments, **details)
        self.client.put_flow(document)
        self.client.publish(document["name"])
        return document["name"]

    def run(self, name, seed=None, no_cache=False, **params):
        return self.client.submit(name, params, seed, no_cache).wait(PATIENCE)

    def single(self, source, provides=(), inputs=None, **details):
        """Publish a flow of one node, `work`, that requires every input; return its new name."""
        work = node("work", source, list(inputs or ()), provides, **details)
        return self.publish(f"flow_{os.urandom(4).hex()}", [work], inputs)

    def start(self, name, seed=None, **params):
        """Submit a run that executes every node, whatever ran before."""
        return self.client.submit(name, params, seed, no_cache=True)

    def execute(self, name, seed=None, **params):
        return self.start(name, seed, **params).wait(PATIENCE)

    def result(self, name, seed=None, **params):
        run = self.execute(name, seed, **params)
        assert run.status == "ok", run.row
        return run.result

    def sync(self, project):
        synced = self.cli("sync", cwd=project)
        assert synced.returncode == 0, synced.stderr

    def socket(self, query="", **options):
        """The flow socket, from which the snapshot has been read."""
        address = f"ws{self.url.removeprefix('http')}/api/v1/flows/ws?token={self.token}{query}"
        return listening(address, **options)

    def cli(self, *words, cwd=None, **options):
        return cli(*words, cwd=cwd or self.folder, env=self.env, **options)

    @property
    def executing(self):
        """The process that drives the runs."""
        return self.executor or self

    def stop(self):
        try:
            if self.executor:
                self.executor.stop()
        finally:
            super().stop()


def cli(*words, cwd, env=None, **options):
    return subprocess.run(
        [FLUKSIO, *map(str, words)],
        cwd=cwd,
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
        **options,
    )
