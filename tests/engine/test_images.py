"""Images that are emitted on a port are kept by step."""

import pytest

from harness import PATIENCE, eventually, node, stream

DRAW = """
import os, time
from fluksio import save_artifact
def process(steps, files, gate):
    pictures = [save_artifact(b"%d" % n, "%d.png" % n) for n in range(files)]
    for step in range(steps):
        yield {"picture": pictures[step % files]}
    while not os.path.exists(gate):
        time.sleep(0.01)
"""
INPUTS = {"steps:int": 3, "files:int": 3, "gate:str": "/"}


def publish(engine, name):
    return engine.publish(name, [node("draw", DRAW, INPUTS, [stream("picture:image")])], INPUTS)


def test_images_show_while_the_node_runs(engine, name, tmp_path):
    run = engine.start(publish(engine, name), gate=str(tmp_path / "gate"))
    eventually(lambda: engine.client.image_ports(run.id)[0]["count"] == 3)
    images = engine.client.images(run.id, f"{name}.picture", start=1)
    assert [engine.client.download(i["reference"]["digest"]) for i in images] == [b"1", b"2"]
    assert run.refresh().status == "running"
    (tmp_path / "gate").touch()
    assert (run.wait(PATIENCE).status, run.metrics()) == ("ok", [])


def test_a_node_that_another_flow_takes_from_the_cache_shows_them_too(engine, name):
    first, second = (engine.run(publish(engine, name + end), steps=4) for end in "ab")
    assert second["nodes"][0]["status"] == "cached"
    assert engine.client.image_ports(second.id) == [{"name": f"{name}b.picture", "count": 4}]
    assert engine.client.images(second.id, "picture") == engine.client.images(first.id, "picture")
    engine.client.delete(first.id)
    assert engine.client.images(second.id, "picture") == []


@pytest.mark.embedded
def test_every_listing_of_many_steps_is_bounded(engine, name):
    run = engine.run(publish(engine, name), steps=100_000, files=125)
    assert engine.client.image_ports(run.id)[0]["count"] == 100_000
    assert len(engine.client.images(run.id, "picture")) == 100
    (last,) = engine.client.images(run.id, "picture", start=99_999, limit=1000)
    assert (last["step"], last["reference"]["name"]) == (99_999, "124.png")
    assert {a["filename"] for a in run.artifacts} == {f"{n}.png" for n in range(24, 125)}
    for path, status, text in (("picture?limit=1001", 422, "limit"), ("loss", 404, ".picture")):
        reply = engine.http("GET", f"/runs/{run.id}/images/{path}")
        assert (reply.status, text in reply.json["detail"]) == (status, True)
