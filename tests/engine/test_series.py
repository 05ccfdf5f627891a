"""What nodes yield and emit, and how it is read back."""

import math
import time

import pytest

from harness import events_until, node, stream, values_of

COUNTING = """
    def process(count):
        for step in range(count):
            yield {"loss": step / 2, "epoch": 10 * step}
"""


@pytest.fixture(scope="module")
def counting(engine):
    return engine.single(COUNTING, [stream("loss"), stream("epoch:int")], {"count:int": 5})


def test_each_yield_is_on_the_socket_and_readable_while_the_node_sleeps(engine):
    source = """
        import time
        def process():
            for loss in (3.0, 2.0, 1.0):
                yield {"loss": loss}
            time.sleep(600)
    """
    flow, delays = engine.single(source, [stream("loss")]), []
    for _ in range(3):  # the best of three, since the machine may be busy
        with engine.socket(f"&flow={flow}") as socket:
            run = engine.start(flow)
            events = events_until(socket, lambda event: event.get("value") == 1.0)
        while len(points := run.metrics()) < 3:
            time.sleep(0.005)
        delays.append(time.time() - points[-1]["ts"])
        shown = [(e["step"], e["ts"], e["value"]) for e in events if e["type"] == "message_value"]
        assert shown == [(point["step"], point["ts"], point["value"]) for point in points]
        assert [(step, value) for step, _, value in shown] == [(0, 3.0), (1, 2.0), (2, 1.0)]
        assert points[0]["ts"] <= points[1]["ts"] <= points[2]["ts"] > points[0]["ts"]
        assert run.refresh().status == "running"
        run.cancel()
    assert min(delays) < 0.25


def test_odd_numbers_are_kept_through_store_api_and_chart(engine, name):
    source = """
        import numpy as np
        class Tensor:
            def __init__(self, value, shape):
                self.value, self.shape, self.ndim = value, shape, len(shape)
            def numel(self): return 1
            def item(self): return self.value
            def tolist(self): return [self.value] if self.shape else self.value
        def process():
            for loss in (float("nan"), np.inf, -np.inf, np.float32(0.5), np.float64(0.25),
                         np.int64(3), np.array(4.0), Tensor(5.0, ()), Tensor(6.0, (1,))):
                yield {"loss": loss}
            report = {"nan": np.float32("nan"), "text": "NaN", "row": np.arange(2), "ok": np.True_}
            return {"loss": np.float32("nan"), "report": report}
    """
    reader = "def process(loss, report): return {'seen': repr((loss, report))}"
    nodes = [
        node("fit", source, provides=[stream("loss"), "report:record"]),
        node("read", reader, ["loss", "report:record"], ["seen:str"]),
    ]
    run = engine.execute(engine.publish(name, nodes))
    assert run.result["seen"] == "(nan, {'nan': nan, 'text': 'NaN', 'row': [0, 1], 'ok': True})"
    assert math.isnan(run.result["loss"])
    assert run.result["report"]["text"] == "NaN"
    assert repr(values_of(run, "loss")) == "[nan, inf, -inf, 0.5, 0.25, 3.0, 4.0, 5.0, 6.0]"
    spelled = ["NaN", "Infinity", "-Infinity", 0.5, 0.25, 3, 4, 5, 6]
    assert [p["value"] for p in engine.http("GET", f"/runs/{run.id}/metrics").json] == spelled
    chart = engine.http("GET", f"/runs/series/compare?ids={run.id}&metric=loss").json
    assert chart["lines"][0]["points"] == [list(point) for point in enumerate(spelled)]
    assert engine.http("GET", f"/runs/{run.id}").json["result"]["loss"] == "NaN"


def test_the_return_value_beats_the_last_yield(engine):
    source = """
        def process():
            yield {"a": 1.0, "b": 1.0}
            yield {"a": 2.0, "b": 2.0}
            return {"b": 9.0}
    """
    run = engine.execute(engine.single(source, [stream("a"), "b"]))
    assert run.result == {"a": 2.0, "b": 9.0}
    assert values_of(run, "a") == values_of(run, "b") == [1.0, 2.0]


def test_steps_count_per_message_across_emit_and_yield(engine):
    source = """
        import fluksio
        def process():
            fluksio.emit(loss=3.0)
            yield {"loss": 2.0, "score": 0.5}
            fluksio.emit(loss=1.0)
    """
    flow = engine.single(source, [stream("loss"), stream("score")])
    points = [(p["name"], p["step"], p["value"]) for p in engine.execute(flow).metrics()]
    loss, score = f"{flow}.loss", f"{flow}.score"
    assert points == [(loss, 0, 3.0), (loss, 1, 2.0), (loss, 2, 1.0), (score, 0, 0.5)]


@pytest.mark.parametrize(
    "body",
    ["fluksio.emit(loss=2.0); return {'loss': 1.0}", "yield {'loss': 2.0}; yield {'loss': 1.0}"],
)
def test_async_nodes_work(engine, body):
    source = f"import asyncio, fluksio\nasync def process(): await asyncio.sleep(0); {body}"
    run = engine.execute(engine.single(source, [stream("loss")]))
    assert (run.result, values_of(run)[0]) == ({"loss": 1.0}, 2.0)


def test_numbers_in_a_record_are_series_by_path(engine):
    source = """
        def process():
            yield {"stats": {"loss": 2.0, "note": "warm", "best": True}}
            yield {"stats": {"loss": 1.0, "val": {"acc": 0.5}}}
            yield {"stats": {"loss": 0.5}}
            yield {"stats": {"val": {"acc": 1}}}
    """
    flow = engine.single(source, [stream("stats:record")])
    run = engine.execute(flow)
    names = [f"{flow}.stats.loss", f"{flow}.stats.val.acc"]
    assert engine.client.metric_names([run.id]) == engine.client.metric_names(flow=flow) == names
    assert [(p["step"], p["value"]) for p in run.metrics("stats.val.acc")] == [(1, 0.5), (3, 1.0)]


def test_a_long_series_is_whole_and_a_stride_spans_its_chunks(engine, counting):
    run = engine.execute(counting, count=120_000)
    (line,) = engine.client.compare([run.id], "loss")["lines"]
    assert line["points"] == [[step, step / 2] for step in range(120_000)]
    thinned = engine.client.metrics(run.id, "epoch", stride=997)
    assert [(p["step"], p["value"]) for p in thinned] == [
        (step, 10 * step) for step in range(0, 120_000, 997)
    ]


def test_a_slow_series_is_whole_across_many_writes(engine):
    source = """
        import time
        def process():
            for step in range(600):
                time.sleep(0.001)
                yield {"loss": float(step)}
    """
    assert values_of(engine.execute(engine.single(source, [stream("loss")]))) == list(range(600))


def test_curves_are_compared_by_step_time_or_another_metric(engine, counting):
    runs = [engine.execute(counting, seed=7, count=2), engine.execute(counting, count=3)]
    ids, metric = [run.id for run in runs], f"{counting}.loss"
    by_step = engine.client.compare(ids, metric)
    assert (by_step["metric"], by_step["x"]) == (metric, "step")
    assert [(line["label"], line["points"]) for line in by_step["lines"]] == [
        (f"{ids[0]} (seed 7)", [[0, 0.0], [1, 0.5]]),
        (ids[1], [[0, 0.0], [1, 0.5], [2, 1.0]]),
    ]
    assert engine.client.compare(ids, metric, "epoch")["lines"][0]["points"] == [[0, 0], [10, 0.5]]
    first, second = (point["ts"] for point in runs[0].metrics("loss"))
    by_time = engine.client.compare(ids, metric, "time")["lines"][0]["points"]
    assert by_time == [[0, 0], [second - first, 0.5]]
    assert engine.client.compare(ids, "absent", "time")["lines"][0]["points"] == []


def test_interval_thins_the_socket_and_not_the_history(engine):
    ports = [stream("loss", interval=600), stream("epoch:int")]
    flow = engine.single(COUNTING, ports, {"count:int": 500})
    with engine.socket(f"&flow={flow}") as socket:
        run = engine.execute(flow)
        events = events_until(socket, "run_finished")
    assert [e["step"] for e in events if e.get("name") == f"{flow}.loss"] == [0, 499]
    assert [e["step"] for e in events if e.get("name") == f"{flow}.epoch"] == list(range(500))
    assert values_of(run, "loss") == [step / 2 for step in range(500)]


@pytest.mark.parametrize("side", ["requires", "provides"])
def test_interval_on_any_other_port_is_refused(engine, name, side):
    limited = {"name": "x" if side == "requires" else "y", "interval": 1}
    engine.publish(name, [node("work", "def process(x): pass", **{side: [limited]})], {"x": 1})
    reply = engine.http("POST", f"/runs/flows/{name}")
    assert reply.status == 422
    assert f"Port '{limited['name']}' sets `interval`" in reply.json["detail"]


@pytest.mark.parametrize("body", ["yield 1; yield 2", "fluksio.emit(x=1); fluksio.emit(x=2)"])
def test_a_lone_port_ends_on_its_last_value_if_nothing_is_returned(engine, body):
    source = f"import fluksio\ndef process(): {body}"
    run = engine.execute(engine.single(source, [stream("x")], bare=True))
    assert (run.status, run.result, values_of(run)) == ("ok", {"x": 2}, [1, 2])


def test_a_metric_is_drawn_against_the_one_that_was_yielded_with_it(engine):
    source = """
        def process():
            for epoch in range(3):
                yield from [{"loss": 1, "epoch": epoch}] * 2
                yield {"score": 10 * epoch, "epoch": epoch}
    """
    run = engine.execute(engine.single(source, [stream("loss"), stream("score"), stream("epoch")]))

    for metric, xs in {"score": [0, 1, 2], "loss": [0, 0, 1, 1, 2, 2]}.items():
        (whole,) = engine.client.compare([run.id], metric, x="epoch")["lines"]
        reduced = engine.http("GET", f"/runs/series/curves?ids={run.id}&metric={metric}&x=epoch")
        assert [x for x, _ in whole["points"]] == reduced.json["lines"][0]["xs"] == xs


def test_dates_in_an_array_do_not_become_numbers(engine):
    source = "import numpy\ndef process(): return {'y': numpy.array(['2027'], 'datetime64[ns]')}"
    run = engine.execute(engine.single(source, ["y:json"]))
    assert "datetime64[ns] is not JSON" in run["status_reason"]
