"""Publishing, running and checking the benchmark's flows. Each has one input, the int `x`."""

from dataclasses import dataclass
from typing import Any

from bench.api import Api
from bench.measuring import BenchError, expect, poll

Document = dict[str, Any]

RESULT_PAUSE = 0.001


@dataclass(frozen=True)
class Node:
    id: str
    source: str
    requires: str
    provides: list[Document]
    device: str | None = None
    required_dtype: str = "int"


def port(name: str, dtype: str = "int", *, stream: bool = False) -> Document:
    return {"name": name, "dtype": dtype, "stream": stream}


def publish(api: Api, flow: str, nodes: list[Node], mode: str = "batch") -> None:
    """Publish a flow whose result is what its last node returns."""
    document = {
        "name": flow,
        "mode": mode,
        "inputs": [{"spec": port("x"), "initial": 0}],
        "outputs": [spec["name"] for spec in nodes[-1].provides if not spec["stream"]],
        "nodes": [
            {
                "id": node.id,
                "requires": [port(node.requires, node.required_dtype)],
                "provides": node.provides,
                "device": node.device,
            }
            for node in nodes
        ],
    }
    api.send("PUT", f"/flows/{flow}", document)
    for node in nodes:
        api.send("PUT", f"/flows/{flow}/nodes/{node.id}/source", {"code": node.source})
    version = api.get(f"/flows/{flow}")["definition"]["version"]
    api.send("POST", f"/flows/{flow}/publish", {"version": version})


def submit(api: Api, flow: str, x: int) -> str:
    return str(api.send("POST", f"/runs/flows/{flow}", {"params": {"x": x}})["id"])


def wait(api: Api, run_id: str, pause: float = RESULT_PAUSE) -> Document:
    """Poll a run until it ends, and return it if it ended well."""

    def finished() -> Document | None:
        run: Document = api.get(f"/runs/{run_id}")
        return None if run["status"] in ("queued", "running") else run

    run = poll(finished, pause=pause, waiting_for=f"run {run_id}")
    if run["status"] != "ok":
        causes = [run["status_reason"], *(node["error"] for node in run["nodes"] if node["error"])]
        raise BenchError(f"Run {run_id} ended as {run['status']}: {'; '.join(causes)}")
    return run


def run_to_result(api: Api, flow: str, x: int, pause: float = RESULT_PAUSE) -> Document:
    return wait(api, submit(api, flow, x), pause)


def check_nodes(run: Document, count: int = 1, status: str = "ok") -> None:
    expect("node statuses", [node["status"] for node in run["nodes"]], [status] * count)


def check_run(run: Document, result: Document, nodes: int = 1, node_status: str = "ok") -> None:
    expect("run status", run["status"], "ok")
    expect("result", run["result"], result)
    check_nodes(run, nodes, node_status)
