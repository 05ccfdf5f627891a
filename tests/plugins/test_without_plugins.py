"""The engine works with any one of the optional plugins switched off, and with all."""

from importlib.metadata import entry_points

import pytest

from harness import node, stream, values_of

OPTIONAL = sorted(entry_points(group="fluksio.plugins").names - {"web", "node_python"})
FIT = "def process(x):\n    yield {'loss': x}\n    return {'y': 2 * x}"


@pytest.mark.parametrize("disabled", [*([name] for name in OPTIONAL), OPTIONAL], ids="+".join)
def test_runs_are_submitted_recorded_and_read_back(serve, disabled):
    engine = serve(env={"FLUKSIO_DISABLE": ",".join(disabled)})
    fit = engine.publish("fit", [node("fit", FIT, ["x"], [stream("loss"), "y"])], {"x": 1.0})

    first, again = engine.run(fit, x=2), engine.run(fit, x=2)

    assert first.result["y"] == again.result["y"] == 4 and values_of(again) == [2]
    assert again["nodes"][0]["status"] == ("ok" if "cache" in disabled else "cached")
    assert [p["name"] for p in engine.http("GET", "/plugins").json if not p["loaded"]] == disabled
    assert [row["metric.y"] for row in engine.client.export_runs(fit)] == [4, 4]
    assert engine.http("GET", "/runs/table").json["total"] == 2
    assert engine.http("POST", "/dashboards/from-flow/fit").status < 300
    with engine.socket():
        assert engine.client.retry(first.id)["parent_id"] == first.id
