"""The kind `shell`: a command whose inputs are variables, and whose output is what it prints.

The command is the flow's own text. Values reach it only through the environment, where the shell
never reads them as code: write `"$name"`.
"""

import json
import math
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from marshmallow import Schema, fields, validate

from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Flow, Issue, Node, Port
from fluksio_core.hooks import hookimpl
from fluksio_core.interfaces import NodeKind, Placement
from fluksio_core.limits import MAX_MESSAGE
from fluksio_core.runs.calls import ActiveRun, NodeCall

# Standard input stays open for as long as the engine wants the command. Once it closes, even
# because the engine was killed, the first shell ends everything that the second has started.
SUPERVISOR = 'exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & sh -ec "$0" 3<&-'
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR")


class ShellSettings(Schema):
    command = fields.String(
        required=True,
        validate=validate.Regexp(r"[^\0]+\Z", error="Give a command."),
        metadata={"description": 'Run by sh. Each input is a variable: wc -w < "$text".'},
    )


class Commands:
    code_digest = ""

    def execute(self, call: NodeCall, placement: Placement) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as printed:
            variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
            for port in call.node.requires:
                variables[port.port] = _variable(call, port, Path(folder, port.port))
            try:
                process = subprocess.Popen(
                    ["sh", "-c", SUPERVISOR, call.settings()["command"]],
                    cwd=folder,
                    env=variables | placement.environment,
                    stdin=subprocess.PIPE,
                    stdout=printed,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                raise NodeFailed(
                    f"The command could not start: {error}. Pass long values as artifacts."
                ) from None
            with process:
                _follow(call, process)
            printed.seek(0)
            return {port.port: _output(call, port, printed) for port in call.node.provides}

    def close(self) -> None:
        pass


def _variable(call: NodeCall, port: Port, path: Path) -> str:
    value = call.inputs[port.port]
    if port.dtype == "artifact":
        call.run.engine.artifacts.copy_to(value["digest"], path)
        return str(path)
    return value if isinstance(value, str) else json.dumps(value)


def _follow(call: NodeCall, process: "subprocess.Popen[bytes]") -> None:
    """Log what it writes to standard error, until it ends or has to."""
    assert process.stderr
    patience, heard_at = call.node.timeout or math.inf, time.monotonic()
    log = select.poll()
    log.register(process.stderr, select.POLLIN)
    while True:
        ended = process.poll() is not None
        if log.poll(0 if ended else 50):
            if text := os.read(process.stderr.fileno(), 1 << 16):
                call.log(text)
                heard_at = time.monotonic()
            elif not ended:  # it has closed the stream, most likely as it exits
                time.sleep(0.001)
        if ended:
            break
        if call.stopped or time.monotonic() - heard_at > patience:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise NodeFailed("The command was stopped, or was silent for longer than its timeout.")
    if process.returncode:
        raise NodeFailed(f"The command exited with code {process.returncode}.")


def _output(call: NodeCall, port: Port, printed: IO[bytes]) -> Any:
    if port.dtype == "artifact":
        digest, size = call.run.engine.artifacts.save(iter(lambda: printed.read(1 << 20), b""))
        return {
            "digest": digest,
            "size": size,
            "media_type": "application/octet-stream",
            "name": "",
        }
    data = printed.read(MAX_MESSAGE + 1)
    if len(data) > MAX_MESSAGE:
        raise NodeFailed("The command printed too much for a message. Make its output an artifact.")
    try:
        return data.decode().removesuffix("\n") if port.dtype == "str" else json.loads(data)
    except ValueError as error:
        raise NodeFailed(f"What the command printed is no {port.dtype}: {error}.") from None


class Shell:
    name = "shell"
    title = "Shell command"
    description = "Runs a command. Its inputs are variables, and what it prints is its output."
    has_source = False
    settings = ShellSettings()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        if node.provides[1:] or node.device:
            text = f"Node '{node.id}' has at most one output, and runs on the engine's machine."
            yield Issue("bad_shell", text, node.id)
        for port in node.requires:
            # In capitals it could be PATH or IFS, and so decide what is run.
            if not re.fullmatch(r"[a-z_][a-z0-9_]*", port.port):
                text = f"Node '{node.id}' needs a lower-case name for the variable '{port.port}'."
                yield Issue("bad_variable", text, node.id, port.name)

    def open(self, run: ActiveRun) -> Commands:
        return Commands()


@hookimpl
def node_kinds() -> list[NodeKind]:
    return [Shell()]
