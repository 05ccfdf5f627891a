"""Dials in to an engine and starts runners for it. It needs only `runner.py` and `websockets`.

The engine decides everything: the agent relays frames, lays out files and moves artifacts.
docs/workers.md lists the frames.
"""

from __future__ import annotations

import argparse
import json
import logging
import os
import random
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

if TYPE_CHECKING or __package__:
    from . import runner
else:
    import runner

Frame = dict[str, Any]
log = logging.getLogger("fluksio-worker")
ATTACH = "/api/v1/workers/attach"
TOKEN_VARIABLE = "FLUKSIO_WORKER_TOKEN"
BEAT = 1.0
SILENCE = 12.0
LONGEST_BACKOFF = 10.0
UNACKNOWLEDGED = 8 << 20
KEPT_PROJECTS = 50
LAST_FRAMES = ("done", "again", "answer", "exit")


class Fatal(Exception):
    """Trying again would not help."""


class Storage:
    """The worker's folder: code by digest, and a bounded cache of artifacts."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.folder = Path(options.cache_dir).expanduser().resolve()
        self.blobs, self.cache = self.folder / "code/blobs", self.folder / "artifacts"
        self.scratch = self.folder / "processes" / str(os.getpid())
        self._options = options
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.blobs, self.cache):
            folder.mkdir(parents=True, exist_ok=True)
        dead = [f for f in self.folder.glob("processes/*") if not os.path.exists(f"/proc/{f.name}")]
        projects = sorted(self.folder.glob("code/projects/*"), key=os.path.getmtime)
        for folder in projects[:-KEPT_PROJECTS] + (dead if runner.LINUX else []):
            shutil.rmtree(folder, ignore_errors=True)

    def place(self, files: dict[str, str]) -> None:
        for path, digest in files.items():
            runner.write_once(path, (self.blobs / digest).read_bytes())

    def move(self, request: Frame, ticket: str) -> None:
        """Serve a runner's `save` or `load`."""
        path, saving = request["path"], request["op"] == "save"
        digest = request["reference"]["digest"] if saving else request["digest"]
        cached = self.cache / digest.partition(":")[2]
        if saving:
            self._http(digest, ticket, path).close()  # the engine verifies what it receives
            self._keep(path, cached)
            return
        with suppress(FileNotFoundError):
            os.utime(cached)
            shutil.copyfile(cached, path)
            return
        with self._http(digest, ticket) as response:
            received, size = runner.spool(iter(lambda: response.read(runner.BLOCK), b""), path)
        if received != digest:
            os.unlink(path)
            raise OSError("what arrived is incomplete or damaged")
        if size <= self._options.cache_size:
            self._keep(shutil.copyfile(path, f"{path}.copy"), cached)

    def _keep(self, path: str, cached: Path) -> None:
        if os.path.getsize(path) > self._options.cache_size:
            os.unlink(path)
            return
        os.replace(path, cached)
        room = self._options.cache_size
        with suppress(FileNotFoundError):  # another agent shares the folder, and is trimming it
            for file in sorted(self.cache.iterdir(), key=os.path.getmtime, reverse=True):
                room -= file.stat().st_size
                if room < 0:
                    file.unlink()

    def _http(self, digest: str, ticket: str, upload: str | None = None) -> Any:
        base = "http" + self._options.url.removeprefix("ws").rpartition("/")[0]
        request = urllib.request.Request(f"{base}/artifacts/{digest}")
        request.add_unredirected_header("Authorization", f"Bearer {self._options.token}")
        request.add_unredirected_header("Fluksio-Ticket", ticket)
        if upload:
            request.method, request.data = "PUT", runner.file_blocks(upload)
            request.add_header("Content-Length", str(os.path.getsize(upload)))
            request.add_header("Content-Type", "application/octet-stream")
        try:
            return urllib.request.urlopen(request, timeout=600, context=self._options.tls)
        except urllib.error.HTTPError as error:
            raise OSError(refusal(error.code, error.read())) from None


def refusal(status: int, body: Any) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["detail"])
    hint = " Raise the proxy's limit on the size of a request." * (status == 413)
    return f"The server answered with status {status}.{hint}"


class Channel:
    """Relays between one runner and the engine, on a thread of its own."""

    def __init__(self, link: Link, name: str, handle: runner.Runner) -> None:
        self._link, self._name, self._handle = link, name, handle
        self.calling = False
        self.unacknowledged = 0
        self._open, self._counting = True, threading.Lock()
        self._woken = threading.Event()
        threading.Thread(target=self._relay, daemon=True).start()

    def send(self, frame: Frame, size: int) -> None:
        if frame["op"] == "transfer":
            threading.Thread(target=self._transfer, args=(frame,), daemon=True).start()
            return
        self.calling = True
        self._woken.set()
        if size < 1 << 15:
            self.use("send", frame)
        else:  # this blocks until the runner has been forked and reads
            threading.Thread(target=self.use, args=("send", frame), daemon=True).start()

    def use(self, method: str, argument: Any) -> None:
        with suppress(OSError):  # closed meanwhile
            getattr(self._handle, method)(argument)

    def _transfer(self, order: Frame) -> None:
        outcome = {"op": "moved"}
        try:
            self._link.storage.move(order["request"], order["ticket"])
        except Exception as error:
            outcome["error"] = f"The artifact could not be moved to or from the worker: {error}"
        self._link.send({"op": "frame", "channel": self._name, "frame": outcome})
        self.use("send", outcome)

    def _relay(self) -> None:
        exited = False
        while self._open:
            self._woken.clear()
            idle = not self.calling and self._handle.alive()
            if exited or idle or self.unacknowledged > UNACKNOWLEDGED:
                self._woken.wait(0.005 if self.calling or not self._open else BEAT)
                continue
            for frame in self._handle.receive():
                exited = exited or frame["op"] == "exit"
                self.calling = self.calling and frame["op"] not in LAST_FRAMES
                self._forward(frame)
        self._handle.close()

    def _forward(self, frame: Frame) -> None:
        if "data" in frame:
            with self._counting:
                self.unacknowledged += len(frame["data"])
            self._link.send({"op": frame["op"], "channel": self._name}, frame["data"])
        elif not self._link.send({"op": "frame", "channel": self._name, "frame": frame}):
            problem = f"The node's outputs are over {runner.MAX_WIRE >> 20} MiB. Use artifacts."
            reply = {
                "op": "done",
                "error": problem,
                "summary": problem,
                "tidy": False,
                "reports": {},
            }
            self._link.send({"op": "frame", "channel": self._name, "frame": reply})

    def acknowledge(self, size: int) -> None:
        with self._counting:
            self.unacknowledged -= size

    def close(self) -> None:
        self._open = self.calling = False
        self._woken.set()


class Link:
    """One connection, and all that was started over it. None of that outlasts it."""

    def __init__(self, agent: Agent, socket: ClientConnection) -> None:
        self._agent, self._socket, self.storage = agent, socket, agent.storage
        self._templates: dict[str, runner.Template] = {}
        self._channels: dict[str, Channel] = {}
        self._retired: list[runner.Template] = []
        self._executors: dict[str, float] = {}
        self._heard = self._busy_at = time.monotonic()
        self._over = threading.Event()
        self._announced = self.drained = False

    def send(self, frame: Frame, data: bytes = b"") -> bool:
        message = runner.encode(frame) + data
        if len(message) > runner.MAX_WIRE:
            return False
        with suppress(ConnectionClosed):
            self._socket.send(message)
        return True

    def serve(self) -> None:
        """Return once the agent is to stop; raise if the connection is lost."""
        threading.Thread(target=self._beat, daemon=True).start()
        try:
            while not self._is_done():
                with suppress(TimeoutError):
                    message = self._socket.recv(0.2)
                    self._heard = time.monotonic()
                    self._obey(runner.decode(message), len(message))
                if time.monotonic() - self._heard > SILENCE:
                    raise ConnectionError("the engine has gone silent")
        finally:
            self._over.set()
            self._forget("")
            for template in self._retired:
                template.end(patience=2)
            shutil.rmtree(self.storage.scratch, ignore_errors=True)

    def _beat(self) -> None:
        while not self._over.wait(BEAT):
            # If this process freezes, its templates end the nodes by themselves.
            for channel in list(self._channels.values()):
                channel.use("lease", SILENCE)
            self.send({"op": "beat"})

    def _is_done(self) -> bool:
        now, limit = time.monotonic(), self._agent.options.max_idle
        for executor in [e for e, heard in self._executors.items() if now - heard > SILENCE]:
            del self._executors[executor]
            self._forget(f"{executor}/")
        if any(channel.calling for channel in self._channels.values()):
            self._busy_at = now
        if limit and now - self._busy_at > limit and not self._agent.stopping.is_set():
            log.info("Idle for %g s; stopping.", limit)
            self._agent.stopping.set()
        if self._agent.stopping.is_set() and not self._announced:
            self._announced = self.send({"op": "draining"})
        return self.drained and now - self._busy_at > 0.3

    def _forget(self, prefix: str) -> None:
        for name in [
            name for name in [*self._channels, *self._templates] if name.startswith(prefix)
        ]:
            self._close(name)

    def _close(self, name: str) -> None:
        if channel := self._channels.pop(name, None):
            channel.close()
        if template := self._templates.pop(name, None):
            template.retire()
            self._retired = [old for old in [*self._retired, template] if not old.ended()]

    def _obey(self, frame: Frame, size: int) -> None:
        op, name = frame["op"], frame.get("channel", "")
        if name:
            self._executors[name.partition("/")[0]] = time.monotonic()
        if op == "refused":
            raise Fatal(frame["detail"])
        if op == "drained":
            self.drained, self._busy_at = True, time.monotonic()
        elif op == "close":
            self._close(name)
        elif channel := self._channels.get(name):
            if op == "send":
                self._busy_at = time.monotonic()
                channel.send(frame["frame"], size)
            elif op == "stop":
                channel.use("stop", frame["grace"])
            elif op == "acknowledge":
                channel.acknowledge(frame["size"])
        elif name:
            try:
                self._set_up(op, name, frame)
            except (OSError, KeyError) as error:
                failure = {"op": "exit", "code": None, "reason": f"The worker failed: {error!r}."}
                self.send({"op": "frame", "channel": name, "frame": failure})

    def _set_up(self, op: str, name: str, frame: Frame) -> None:
        blobs = self.storage.blobs
        if op == "template":
            python, environment = self._agent.options.python, self._agent.environment
            self._templates[name] = runner.Template(python, environment, frame["setup"])
        elif op == "prepare":
            self._templates[name].prepare(frame["frame"])
        elif op == "fork":
            self._channels[name] = Channel(self, name, self._templates[frame["template"]].fork())
            self._channels[name].use("lease", SILENCE)
        elif op == "blob":
            runner.write_once(str(blobs / frame["digest"]), frame["data"])
        elif op == "files":
            missing = [d for d in set(frame["files"].values()) if not (blobs / d).exists()]
            self.storage.place({} if missing else frame["files"])
            self.send(
                {"op": "frame", "channel": name, "frame": {"op": "lacks", "digests": missing}}
            )
        elif op == "remove" and os.path.exists(frame["path"]):
            threading.Thread(target=shutil.rmtree, args=(frame["path"], True), daemon=True).start()


class Agent:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.storage = options, Storage(options)
        self.environment = {k: v for k, v in os.environ.items() if k != TOKEN_VARIABLE}
        self.stopping = threading.Event()
        gpus = runner.visible_gpus(options.gpus)
        self._hello = {
            "op": "hello",
            "protocol": runner.PROTOCOL,
            "agent": os.urandom(8).hex(),
            "name": options.name,
            "labels": options.labels.replace(",", " ").split(),
            "max_parallel": options.parallel or len(gpus) or options.cpus,
            "python": python_version(options.python),
            "cpus": options.cpus,
            "gpus": gpus,
            "ram_mb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
            "folder": str(self.storage.folder),
            "scratch": str(self.storage.scratch),
        }
        self._backoff = 0.0

    def run(self) -> None:
        while not self.stopping.wait(self._backoff * random.uniform(0.5, 1)):
            self._backoff = min(LONGEST_BACKOFF, 2 * self._backoff or 0.25)
            try:
                self._attach()
            except ssl.SSLCertVerificationError as error:
                raise Fatal(
                    f"The engine's certificate is not trusted: {error.verify_message}. "
                    "If it is from a private CA, name that with --ca-file."
                ) from None
            except InvalidURI as error:
                raise Fatal(f"{error}. It looks like ws://HOST:8000{ATTACH}.") from None
            except InvalidStatus as error:
                status = error.response.status_code
                problem = refusal(status, error.response.body)
                if status < 500 and status not in (408, 429):
                    raise Fatal(f"{self.options.url} refused this worker. {problem}") from None
                log.warning("%s Trying again.", problem)
            except (OSError, EOFError, WebSocketException) as error:
                log.warning("No connection to %s (%s). Trying again.", self.options.url, error)

    def _attach(self) -> None:
        with connect(
            self.options.url,
            ssl=self.options.tls,
            additional_headers={"Authorization": f"Bearer {self.options.token}"},
            compression=None,
            max_size=None,
            close_timeout=1,
        ) as socket:
            socket.send(runner.encode(self._hello))
            answer = runner.decode(socket.recv(SILENCE))
            if answer["op"] != "welcome":
                raise Fatal(answer["detail"])
            log.info("Attached to %s as '%s'.", self.options.url, answer["name"])
            self._backoff = 0.25
            Link(self, socket).serve()

    def on_signal(self, *arguments: object) -> None:
        if self.stopping.is_set():
            raise KeyboardInterrupt
        os.write(2, b"Finishing the calls under way. Signal again to stop them.\n")
        threading.Thread(target=self.stopping.set).start()  # the interrupted code may hold its lock


def python_version(python: str) -> str:
    probe = (
        "import platform, sys; assert sys.version_info >= (3, 9); print(platform.python_version())"
    )
    try:
        return subprocess.run(
            [python, "-c", probe], capture_output=True, check=True, text=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise Fatal(f"--python {python} is not a Python 3.9 or later that runs.") from None


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("fluksio-worker", description="Run a Fluksio engine's nodes.")
    add = parser.add_argument
    add("--url", required=True, help=f"ws://HOST:PORT{ATTACH}, or wss://")
    add("--token", default=os.environ.get(TOKEN_VARIABLE, ""), help=f"or {TOKEN_VARIABLE}")
    add("--name", default="", help="by default, the token's")
    add("--labels", default="", metavar="A,B", help="what nodes name as their `device`")
    add("--python", default=sys.executable, help="the interpreter that nodes run on")
    add("--parallel", type=int, metavar="N", help="calls at once (one per GPU, else per CPU)")
    add("--cpus", type=int, default=os.cpu_count() or 1, metavar="N")
    add("--gpus", type=int, metavar="N", help="counted unless given")
    add(
        "--max-idle", type=float, default=0.0, metavar="S", help="stop after this long with no call"
    )
    add(
        "--cache-dir", default="~/.cache/fluksio-worker", metavar="D", help="for code and artifacts"
    )
    add("--cache-size", type=float, default=10.0, metavar="GIB", help="of artifacts (10)")
    add("--ca-file", metavar="PEM", help="a private CA to trust for wss://")
    options = parser.parse_args()
    options.token = options.token.strip()
    if not (options.token and options.token.isascii() and options.token.isprintable()):
        raise Fatal(
            f"Give --token or set {TOKEN_VARIABLE}. `fluksio workers token NAME` mints one."
        )
    if min(options.cpus, 1 if options.parallel is None else options.parallel) < 1:
        raise Fatal("--parallel and --cpus are at least 1.")
    url = options.url.rstrip("/").removesuffix(ATTACH).removesuffix("/api/v1") + ATTACH
    options.url = "ws" + url.removeprefix("http") if url.startswith("http") else url
    options.python = os.path.abspath(shutil.which(options.python) or options.python)
    options.cache_size = int(options.cache_size * 2**30)
    secure = options.url.startswith("wss:")
    options.tls = ssl.create_default_context(cafile=options.ca_file) if secure else None
    return options


def main() -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        agent = Agent(read_options())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, agent.on_signal)
        agent.run()
    except (Fatal, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
