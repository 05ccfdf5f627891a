"""A reduced curve shows every extreme, is the same at each load, and gives detail when zoomed."""

import pytest
from histories import get

from harness import stream

COUNT, SPIKE, DIP, GAP, OVERFLOW = 1_000_000, 654_321, 20_000, 300_007, 654_322
LONG = f"""
def process():
    odd = {{{SPIKE}: 50.0, {DIP}: -50.0, {GAP}: float("nan"), {OVERFLOW}: float("inf")}}
    for step in range({COUNT}):
        yield {{"loss": odd.get(step, step % 1000 / 1000)}}
"""
PAIRED = """
def process():
    for step in range(5000):
        sparse = {"tenth": step // 10} if step % 10 == 0 else {}
        yield {"m": {"loss": 9 if step == 1230 else step % 7, "seen": 2 * step} | sparse}
"""


@pytest.fixture(scope="module")
def long(either):
    return either.run(either.single(LONG, [stream("loss")]))


def line(engine, run, metric="loss", **query):
    (found,) = get(engine, "/runs/series/curves", ids=run.id, metric=metric, **query)["lines"]
    return found


@pytest.mark.parametrize("x", ["step", "time"])
def test_one_spike_in_a_million_points_is_drawn_the_same_each_time(either, long, x):
    drawn = line(either, long, x=x)
    assert drawn == line(either, long, x=x)
    assert (drawn["count"], drawn["reduced"], drawn["xs"][0]) == (COUNT, True, 0)
    assert len(drawn["xs"]) == len(drawn["ys"]) <= 1500
    assert {50.0, -50.0, "NaN", "Infinity"} <= set(drawn["ys"])
    assert drawn["xs"] == sorted(drawn["xs"])
    at = drawn["xs"][drawn["ys"].index(50.0)]
    assert 50.0 in line(either, long, x=x, **{"from": at, "to": at})["ys"]


def test_zooming_loads_detail(either, long):
    wide = line(either, long, **{"from": 100_000.5, "to": 900_000})
    assert (wide["count"], wide["xs"][0], wide["xs"][-1]) == (800_000, 100_001, 900_000)
    assert wide["xs"][wide["ys"].index(50.0)] == SPIKE
    near = line(either, long, **{"from": 16_000, "to": 17_000})
    assert (near["xs"], near["reduced"]) == (list(range(16_000, 17_001)), False)
    assert near["ys"] == [step % 1000 / 1000 for step in near["xs"]]
    assert line(either, long, **{"from": 2e6})["xs"] == line(either, long, "other")["xs"] == []


def test_a_summary_needs_no_points(either, long):
    summary = {"count": COUNT, "last": 0.999, "min": -50.0, "max": "Infinity"}
    assert get(either, f"/runs/{long.id}/series") == [{"name": f"{long['flow']}.loss"} | summary]


def test_a_curve_against_another_metric_is_joined_on_the_step(either):
    run = either.run(either.single(PAIRED, [stream("m:record")]))
    for x, count, spike_at in (("m.seen", 5000, 2460), ("m.tenth", 500, 123)):
        drawn = line(either, run, "m.loss", x=x, points=100)
        assert (drawn["count"], drawn["xs"][drawn["ys"].index(9)]) == (count, spike_at)
        assert len(drawn["xs"]) <= 100
    near = line(either, run, "m.loss", x="m.seen", **{"from": 10, "to": 14})
    assert (near["xs"], near["ys"]) == ([10, 12, 14], [5, 6, 0])


def test_a_cached_curve_is_its_sources_until_that_is_deleted(either):
    name = either.single("def process():\n    yield {'loss': 1.5}", [stream("loss")])
    source, reusing = either.run(name), either.run(name)
    drawn = line(either, reusing)
    assert (drawn["ys"], drawn["note"]) == ([1.5], "")
    either.client.delete(source.id)
    drawn = line(either, reusing)
    assert drawn["ys"] == [] and source.id in drawn["note"]


@pytest.mark.parametrize("query", ["points=1", "from=nan", "to=far"])
def test_a_wrong_view_is_refused(either, long, query):
    assert either.http("GET", f"/runs/series/curves?ids={long.id}&metric=a&{query}").status == 422
