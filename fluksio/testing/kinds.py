"""What every kind of node promises, tried on a real engine."""

import os
import time
from collections.abc import Callable
from typing import Any, ClassVar

import pytest

from fluksio.sdk.client import Client, Json

PATIENCE = 60


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class LiveKindContract:
    """For a kind that is `live_only`. Set `node`, `inputs` and `outputs`."""

    node: ClassVar[Json]
    """A node of the kind, as it stands in a flow document."""
    inputs: ClassVar[Json] = {}
    """A value for each message that it requires."""
    outputs: ClassVar[Json]
    """What it must then provide, by message."""

    @pytest.fixture
    def client(self, fluksio_client: Client) -> Client:
        return fluksio_client

    def document(self, mode: str, **changes: Any) -> Json:
        ports = self.node.get("requires", [])
        inputs = [{"spec": port, "initial": self.inputs[port["name"]]} for port in ports]
        name = f"contract_{os.urandom(4).hex()}"
        return {"name": name, "mode": mode, "inputs": inputs, "nodes": [self.node | changes]}

    def publish(self, client: Client, mode: str, **changes: Any) -> str:
        document = self.document(mode, **changes)
        assert client.put_flow(document)["issues"] == []
        client.publish(document["name"])
        return str(document["name"])

    def provoke(self, client: Client, flow: str) -> None:
        """Make the live node speak. It may be called more than once."""
        client.trigger(flow, self.node["id"])

    def test_the_canvas_can_describe_it(self, client: Client) -> None:
        kinds = {kind["type"]: kind for kind in client.request("GET", "/flows/node-types")["data"]}
        kind = kinds[self.node["type"]]

        assert kind["title"] and kind["description"]
        if kind["settings_schema"]:
            assert (
                self.node.get("params", {}).keys() <= kind["settings_schema"]["properties"].keys()
            )

    @pytest.mark.parametrize("odd", [None, 5, "", [], {"a": [1]}], ids=repr)
    def test_odd_settings_and_ports_never_break_its_check(self, client: Client, odd: Any) -> None:
        settings = self.node.get("params", {})
        changes: list[Json] = [{"params": settings | {name: odd}} for name in settings]
        changes += [{"params": {}}, {"requires": []}, {"provides": []}]

        for change in changes:
            issues = client.put_flow(self.document("live", **change))["issues"]
            assert all(issue["message"] for issue in issues)

    def test_it_gives_its_outputs_in_a_live_flow_and_again_after_a_stop(
        self, client: Client
    ) -> None:
        flow = self.publish(client, "live")

        def spoke_since(moment: float) -> bool:
            self.provoke(client, flow)
            values = client.state(flow)["values"]
            given = {name: values.get(f"{flow}.{name}") for name in self.outputs}
            fresh = {name: v["value"] for name, v in given.items() if v and v["ts"] > moment}
            return fresh == self.outputs and bool(client.state(flow)["nodes"][0]["executions"])

        eventually(lambda: spoke_since(0))
        assert not client.stop(flow)["active"]
        stopped_at = time.time()
        client.start(flow)
        eventually(lambda: spoke_since(stopped_at))
        client.delete_flow(flow)


class NodeKindContract(LiveKindContract):
    """For a kind that also works in runs. Set `failing` and `endless` too."""

    failing: ClassVar[Json]
    """Changes to `node` that make it fail."""
    endless: ClassVar[Json]
    """Changes to `node` that make it work silently for minutes."""

    def test_it_gives_its_outputs_in_runs_at_once(self, client: Client) -> None:
        runs = client.sweep(self.publish(client, "batch"), [{}] * 4, no_cache=True)

        assert [run.wait(PATIENCE).result for run in runs] == [self.outputs] * 4

    def test_a_failure_is_the_node_s_and_has_a_cause(self, client: Client) -> None:
        run = client.submit(self.publish(client, "batch", **self.failing)).wait(PATIENCE)

        assert run.status == "error" and run.failures[0]["error"]
        assert "The engine failed" not in run["status_reason"], "raise NodeFailed"

    def test_a_cancel_ends_it(self, client: Client) -> None:
        run = client.submit(self.publish(client, "batch", **self.endless))
        eventually(lambda: run.refresh()["nodes"])

        assert run.cancel().wait(PATIENCE).status == "cancelled"

    def test_its_timeout_ends_it(self, client: Client) -> None:
        flow = self.publish(client, "batch", **self.endless, timeout=0.2)

        assert client.submit(flow).wait(PATIENCE).status == "error"
