"""A submit runs what its own sync sent, whoever syncs in between."""

import pytest

from fluksio import Flow, node
from fluksio.cli import main
from fluksio.sdk.client import Client
from harness import PATIENCE, write_files

MODULE = """
    from fluksio import Flow, node

    @node(provides="value")
    def constant():
        return {value}

    Flow("{name}", nodes=[constant])
"""


@pytest.fixture
def overtaken(engine, name, tmp_path, monkeypatch):
    """Another process syncs other code under the same name, right after each sync of this one."""
    for folder, value in (("mine", 1), ("theirs", 2)):
        write_files(tmp_path / folder, {"flows.py": MODULE.format(name=name, value=value)})
    sync = Client.sync_flow

    def sync_and_be_overtaken(*arguments, **options):
        answer = sync(*arguments, **options)
        engine.sync(tmp_path / "theirs")
        return answer

    monkeypatch.setattr(Client, "sync_flow", sync_and_be_overtaken)
    monkeypatch.chdir(tmp_path / "mine")


def test_from_python(engine, name, overtaken):
    flow = Flow(name, nodes=[node(id="constant", provides="value")(lambda: 1)])

    assert flow.submit(client=engine.client).wait(PATIENCE).result == {"value": 1}
    assert engine.run(name).result == {"value": 2}


@pytest.mark.parametrize("verb", [["run"], ["sweep", "--seed", "1"]])
def test_from_the_command_line(engine, name, overtaken, verb):
    address = ["--url", engine.url, "--token", engine.token]

    assert main([verb[0], name, *verb[1:], "--wait", *address]) == 0

    assert [run["result"] for run in engine.client.runs(name, results=True)] == [{"value": 1}]


def test_a_digest_must_be_the_flows_own(engine, name):
    work = {"id": "work", "source": "def process(): pass"}
    digest = engine.client.sync_flow({"name": name, "mode": "batch", "nodes": [work]})["digest"]
    other = engine.single("def process(): pass")

    def status(flow, **body):
        return engine.http("POST", f"/runs/flows/{flow}", body).status

    assert status(other, flow_digest=digest) == 422
    assert status(name, flow_digest=digest, draft=True) == 422
    assert status(other, flow_digest="unknown") == 404
